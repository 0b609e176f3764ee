"""Compression, archives, streams and encodings."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import tarfile
import zipfile
from compression import zstd
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from thinkgraph.blocks import BlockError
from thinkgraph.table_io import errors, source
from thinkgraph.table_io.reader import read_frame
from thinkgraph.table_io.records import build_sqlite_uri

TABLE = b"a,b\n1,2\n3,4\n"


def build_zip(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def build_tar(content):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:bz2") as archive:
        member = tarfile.TarInfo("data/table.csv")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstd.compress,
    "zip": lambda content: build_zip({"t.csv": content, "__MACOSX/._t.csv": "", "README.txt": ""}),
    "tar.bz2": build_tar,
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files_and_streams_are_read(read, suffix):
    content = COMPRESSORS[suffix](TABLE)
    assert read(content, f"table.csv.{suffix}").rows() == [(1, 2), (3, 4)]
    assert read_frame(io.BytesIO(content)).frame.rows() == [(1, 2), (3, 4)]
    with pytest.raises(BlockError, match="damaged"):
        read(content[: len(content) // 2], f"table.csv.{suffix}")


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_the_size_limit_applies_while_decompressing(read, monkeypatch, suffix):
    monkeypatch.setattr(errors, "MAX_UNPACKED_BYTES", 20_000)
    with pytest.raises(BlockError, match="larger than the limit"):
        read(COMPRESSORS[suffix](TABLE * 2_000), f"table.csv.{suffix}")


def test_an_archive_of_several_files_needs_a_name(read):
    archive = build_zip({"data/train.csv": TABLE, "data/test.json": '[{"a": 5}]'})
    with pytest.raises(BlockError, match=r'"train\.csv", "test\.json"\. Set "sheet"'):
        read(archive, "data.zip")
    assert read(archive, "data.zip", sheet="test.json").item() == 5


def test_a_memory_mapped_file_reads_the_same(read, monkeypatch):
    monkeypatch.setattr(source, "_MIN_MAPPED_BYTES", 1)
    assert read('# a\n# b\nname,n\n"Zoë",\nAl,2\n').rows() == [("Zoë", None), ("Al", 2)]
    assert read("name,n\nZoë,1\nAl,2\n".encode("cp1252")).rows() == [("Zoë", 1), ("Al", 2)]
    assert read(gzip.compress(TABLE)).height == 2


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp949", "도시 서울특별시 부산광역시 똠방각하"),
        ("gbk", "城市 北京市 上海市 广州市"),
        ("big5", "縣市 臺北市 高雄市 新竹縣"),
        ("cp932", "店舗 東京① 大阪 さくら"),
        ("cp1250", "województwo łódzkie śląskie świętokrzyskie"),
        ("cp1251", "город Москва Казань Самара"),
        ("cp1254", "şehir İstanbul Çanakkale Diyarbakır Tekirdağ Eskişehir"),
        ("cp1252", "ville Orléans Besançon Nîmes"),
        ("cp1252", "item a£ b£ c£"),
        ("cp1252", "unit µg °C m²"),
        ("cp1252", "town Tromsø Bodø Oslo"),
        ("cp1250", "város Győr Pécs Kőszeg Hódmezővásárhely"),
        ("cp1257", "miestas Šiauliai Klaipėda Panevėžys Marijampolė"),
        ("utf-16-be", "name Zoë Bob Al"),
        ("utf-32", "name Zoë 東京 Al"),
    ],
)
def test_encodings_are_detected_and_noted(read, notes, encoding, words):
    name, *values = words.split()
    text = f"{name},n\n" + "".join(f"{value},1\n" for value in values)
    assert read(text.encode(encoding))[name].to_list() == values
    assert notes[0].startswith("The encoding is ")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("start", ["BMW", "MZ", "ID3", "RIFF", "OTTO", "a\x1bb"])
def test_a_line_that_starts_like_a_binary_format_is_text(read, encoding, start):
    assert read(f"name,n\n{start} Köln,1\nb,2\n".encode(encoding))["name"][0] == f"{start} Köln"


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\a b.db"), "file:////server/share/a%20b.db"),
        (PureWindowsPath(r"C:\data\a#1.db"), "file:///C:/data/a%231.db"),
        (PurePosixPath("/data/a?.db"), "file:///data/a%3F.db"),
    ],
)
def test_a_sqlite_uri_has_an_empty_authority(path, uri):
    assert build_sqlite_uri(path) == f"{uri}?mode=ro"


def test_reading_a_json_network_does_not_import_polars():
    code = (
        "import io, sys; from thinkgraph.layout import read_network; "
        "read_network(io.BytesIO(b'{\"nodes\": [1]}')); print('polars' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
