"""A program ends with the same exit code and output under the launcher as under `python`."""

import pytest

from tests.launcher.support import NOTICE, launch, python, write

ABOUT_ITSELF = '''"""Héllo, 重み."""
import atexit, pickle, sys, __main__

class Point: pass

def last():
    print(type(pickle.loads(pickle.dumps(Point()))) is Point, ascii(sys.argv))

atexit.register(last)
print(ascii([sys.argv, sys.path, __name__, __file__, __doc__, __package__, input()]))
print(ascii(globals().get('__cached__')))
print(vars(__main__) is globals(), sorted(globals()), type(__loader__), type(__builtins__))
print(__spec__ and __spec__.name)
'''


def assert_alike(folder, *arguments, flags=()):
    code, out, err = python(folder, *flags, *arguments)
    assert python(folder, *flags, "-m", "tinygrad_cnn", *arguments) == (code, out, NOTICE + err)
    return code


@pytest.mark.parametrize(
    ("flags", "command"),
    [
        ([], ["./café 重/train.py", "--watch", "-m", "--", "-h", "", "a b", "--page=x"]),
        ([], ["café 重", "--help"]),
        ([], ["-m", "lesson.train", "--", "--watch"]),
        (["-P"], ["lesson/train.py"]),
    ],
)
def test_what_a_program_knows_about_itself(tmp_path, flags, command):
    for name in ("café 重/train.py", "café 重/__main__.py", "lesson/train.py"):
        write(tmp_path / name, ABOUT_ITSELF)
    assert assert_alike(tmp_path, *command, flags=flags) == 0


ENDINGS = {
    "number": "raise SystemExit(7)",
    "message": "raise SystemExit('no data')",
    "error": "def f():\n try: 1 / 0\n except Exception as e: raise KeyError('重') from e\nf()",
    "open file": "def f():\n file = open(1, 'w', closefd=False); file.write('a'); exit(5)\nf()",
    "syntax": "x = (1,\nprint(",
    "ctrl-c": "import atexit, signal\natexit.register(print, 'end')\nsignal.raise_signal(2)",
    "hook": "import sys, traceback\nsys.excepthook = lambda k, e, tb: traceback.print_tb(tb)\n1/0",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_endings(tmp_path, ending):
    write(tmp_path / "train.py", ENDINGS[ending])
    assert assert_alike(tmp_path, "train.py") != 0


@pytest.mark.parametrize("module", ["train", "absent"])
def test_a_module_that_fails(tmp_path, module):
    write(tmp_path / "train.py", ENDINGS["error"])
    assert assert_alike(tmp_path, "-m", module) == 1


@pytest.mark.parametrize(
    "source", [b"# coding: cp1252\r\nx = '\xe9'", b"\xef\xbb\xbfx = '\xc3\xa9'"]
)
def test_the_script_names_its_own_encoding(tmp_path, source):
    (tmp_path / "train.py").write_bytes(source + b"\nassert x == '\\xe9'")
    assert assert_alike(tmp_path, "train.py") == 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ([], "name a script"),
        (["--watch", "absent.py"], "can't open file"),
        (["--page", "train.py", "train.py"], "ends with .html"),
        (["--wach", "train.py"], "--wach"),
    ],
)
def test_a_bad_command_runs_nothing(tmp_path, command, message):
    write(tmp_path / "train.py", "print('ran')")
    code, out, err = launch(tmp_path, *command)
    assert (code, out) == (2, "") and message in err
    assert [path.name for path in tmp_path.iterdir()] == ["train.py"]
