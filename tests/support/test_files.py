import resource

import pytest

from san_search.support.errors import explain
from san_search.support.files import append, write_bytes


@pytest.mark.parametrize("write", [append, write_bytes])
def test_a_write_that_does_not_fit_leaves_the_file_as_it_was_and_names_it(write, tmp_path):
    (path := tmp_path / "record").write_bytes(b"whole\n")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(OSError) as refusal:
            write(path, b"too long a line\n")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == b"whole\n" and list(tmp_path.iterdir()) == [path]
    assert explain(refusal.value) == (f"{path}: File too large", 1)
