"""Record the notes and progress of a block that a test calls directly."""

from contextlib import contextmanager

from thinkgraph.blocks.context import CURRENT_CONTEXT, BlockContext


class StoppedError(BaseException):
    pass


class RecordingContext(BlockContext):
    def __init__(self, cores, stop_after):
        self.notes, self.curve, self.cores, self.remaining_reports = "", [], cores, stop_after

    def note(self, text):
        self.notes += f"{text}\n"

    def progress(self, fraction, message, curve):
        self.curve += [curve] if curve else []
        self.remaining_reports -= 1
        if self.remaining_reports == 0:
            raise StoppedError

    def threads(self):
        return self.cores


@contextmanager
def record_context(cores=1, stop_after=-1):
    token = CURRENT_CONTEXT.set(context := RecordingContext(cores, stop_after))
    try:
        yield context
    finally:
        CURRENT_CONTEXT.reset(token)
