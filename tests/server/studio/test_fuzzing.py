import os

import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error


def test_no_generated_request_gets_a_server_error(studio):
    schema = schemathesis.openapi.from_url(
        f"{studio.origin}/api/openapi.json", headers=studio.headers
    )
    cases = [
        operation.ok().as_strategy(generation_mode=mode)
        for operation in schema.get_all_operations()
        for mode in schemathesis.GenerationMode
    ]

    @settings(
        max_examples=int(os.environ.get("FUZZ_EXAMPLES", 150)),
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of(cases))
    def check(case):
        case.call_and_validate(
            base_url=studio.origin, headers=studio.headers, checks=[not_a_server_error], timeout=60
        )

    check()
