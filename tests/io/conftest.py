import pytest


@pytest.fixture
def write(tmp_path):
    """Save text or bytes, exactly as given, and return the path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def originals(real_data):
    if not (real_data / "originals").is_dir():
        pytest.skip("the data sets' original files are not under $KBF_DATA")
    return real_data / "originals"
