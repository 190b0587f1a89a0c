import json

from tests.models.shapes import collection, rectangle
from tests.support import socioscope


def regions(*arguments, **options):
    return [
        json.loads(line)["region"] for line in socioscope("locate", *arguments, **options).stdout.splitlines()
    ]


def test_every_line_gets_an_answer():
    lines = "\ufeffAustin, TX\r\n\r\nSão Paulo\nEarth\nNYC"
    assert regions(input=lines) == ["US-TX", None, "elsewhere", None, "US-NY"]


def test_texts_from_a_windows_file_in_other_regions(tmp_path):
    path = tmp_path / "texts.txt"
    path.write_bytes("krank in München\r\nMünchen hat gewonnen\r\n".encode("cp1252"))
    assert regions("--regions", "admin1:DE", "--text", path) == ["DE-BY", None]


def test_bad_regions_stop_it_with_the_cause(tmp_path):
    path = tmp_path / "twice.geojson"
    path.write_bytes(collection(rectangle("a", 1, 1, 2, 2), rectangle("a", 2, 1, 3, 2)))
    done = socioscope("locate", "--regions", path, input="", check=False)
    assert done.returncode == 78
    assert "the id 'a' is repeated" in done.stderr
