"""Where the shipped `config/`, `resource/` and `msg/` folders are, installed or in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent

DATA_DIR = _PACKAGE / "share" if (_PACKAGE / "share").is_dir() else _PACKAGE.resolve().parent
