import ast
import importlib.metadata
import importlib.util
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from email import message_from_bytes
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import so_bench
from so_bench.errors import BenchError
from so_bench.ros.runtime import typesupport

ROOT = Path(__file__).resolve().parents[1]


def python(code, cwd, **variables):
    """Run code in a new interpreter that finds `cwd` first, and return what it printed."""
    environment = {**os.environ, "PYTHONPATH": f"{cwd}:{os.environ.get('PYTHONPATH', '')}"}
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=cwd,
        env=environment | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def skip_unless_installed(name, major):
    # Not importorskip: importing pip breaks a later import of setuptools.
    found = next(iter(importlib.metadata.distributions(name=name)), None)
    if found is None or int(found.version.partition(".")[0]) < major:
        pytest.skip(f"needs {name} {major} or later")


def ros_wheels(requirements):
    return [line for line in requirements if line.startswith("ros-")]


@pytest.fixture
def ros(monkeypatch):
    """build_support.ros, on a machine that suits the wheels and has no ROS of its own."""
    spec = importlib.util.spec_from_file_location("build_ros", ROOT / "build_support" / "ros.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    for name in ("ROS_DISTRO", "AMENT_PREFIX_PATH", "SO_BENCH_NO_ROS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CC", sys.executable)
    monkeypatch.setenv("CXX", sys.executable)
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.36"))
    if lack := module.wanted().lack:
        pytest.skip(lack)
    return module


@pytest.fixture
def own_ros(tmp_path, monkeypatch, ros):
    (tmp_path / "share" / "rosidl_default_generators").mkdir(parents=True)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    return tmp_path


def test_without_a_ros_of_ones_own_the_wheels_are_required(ros):
    assert any("rclpy" in line for line in ros.run_requirements(ros.wanted()))
    assert any("generators" in line for line in ros.build_requirements(ros.wanted()))


def test_the_wheels_never_go_over_a_sourced_ros(ros, own_ros):
    choice = ros.obtainable()
    assert choice.sourced
    assert not ros_wheels(ros.run_requirements(choice) + ros.build_requirements(choice))


def test_a_sourced_ros_for_another_python_is_not_built_against(ros, own_ros):
    (own_ros / "lib" / "python3.10" / "site-packages" / "rclpy").mkdir(parents=True)
    assert "python3.10" in ros.wanted().lack


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("CXX", "no-such-compiler", "C++ compiler"),
        ("ROS_DISTRO", "jazzy", "rosidl_default_generators"),
        ("SO_BENCH_NO_ROS", "1", "SO_BENCH_NO_ROS"),
    ],
)
def test_where_messages_cannot_be_built_no_ros_is_required(
    ros, monkeypatch, variable, value, reason
):
    monkeypatch.setenv(variable, value)
    choice = ros.obtainable()
    assert reason in choice.lack
    assert ros.build_requirements(choice) == []
    assert not ros_wheels(ros.run_requirements(choice))


@pytest.mark.parametrize(
    ("fact", "value"),
    [("machine", "aarch64"), ("libc_ver", ("", "")), ("libc_ver", ("glibc", "2.27"))],
)
def test_platforms_without_wheels_are_told_so(ros, monkeypatch, fact, value):
    monkeypatch.setattr(platform, fact, lambda: value)
    assert "exist only for" in ros.wanted().lack


def test_an_index_without_the_wheels_is_no_error(ros, monkeypatch):
    skip_unless_installed("pip", 23)
    monkeypatch.setattr(ros, "wheels_prefix", lambda: None)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    assert "could not be had" in ros.obtainable().lack


def test_an_extra_is_installed_only_when_chosen(ros, monkeypatch, capsys):
    monkeypatch.setenv("SO_BENCH_NO_ROS", "1")
    ros.main([])
    without = set(capsys.readouterr().out.splitlines())
    ros.main(["mjlab"])
    assert set(capsys.readouterr().out.splitlines()) - without == set(ros.extras()["mjlab"])


def test_an_unknown_extra_is_refused_with_the_known_ones(ros):
    with pytest.raises(SystemExit, match=r"no extra 'mjlba'.* mjlab"):
        ros.main(["mjlab", "mjlba"])


def read_requirements(name):
    lines = (ROOT / "requirements" / f"{name}.txt").read_text().splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


EXTRAS = [f"extras/{path.stem}" for path in sorted(ROOT.glob("requirements/extras/*.txt"))]


@pytest.mark.parametrize(
    "name",
    [path.stem for path in sorted(ROOT.glob("requirements/*.txt")) if "pins" not in path.stem]
    + [name for name in EXTRAS if name != "extras/mjlab"],
)
def test_every_requirement_has_a_pin_that_satisfies_it(name):
    pins = read_requirements("peers-pins" if name.startswith("peers") else "pins")
    for wanted in read_requirements(name):
        versions = [
            str(pin.specifier).removeprefix("==")
            for pin in pins
            if canonicalize_name(pin.name) == canonicalize_name(wanted.name)
        ]
        assert versions, f"{wanted} is not pinned: run make pins"
        assert all(version in wanted.specifier for version in versions), wanted


def third_party_imports():
    """The top-level modules that so_bench imports, other than itself and Python's own."""
    modules = set()
    for source in (ROOT / "so_bench").rglob("*.py"):
        if source.is_relative_to(ROOT / "so_bench" / "msg"):  # generated
            continue
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    return {name.partition(".")[0] for name in modules} - sys.stdlib_module_names - {"so_bench"}


def test_every_imported_library_is_declared():
    from_pip = {
        canonicalize_name(wanted.name)
        for name in ("runtime", *EXTRAS)
        for wanted in read_requirements(name)
    }
    package = ElementTree.parse(ROOT / "package.xml").getroot()
    from_ros = {entry.text for entry in package if entry.tag in ("depend", "exec_depend")}
    # An extra may not be installed here.
    providers = {"sklearn": ["scikit-learn"], "warp": ["warp-lang"], "rerun": ["rerun-sdk"]}
    providers |= importlib.metadata.packages_distributions()
    imported = third_party_imports() - {"pytest"}  # which alone loads our plugin for it
    assert {"numpy", "rclpy"} <= imported
    undeclared = [
        module
        for module in sorted(imported - from_ros)
        if from_pip.isdisjoint(map(canonicalize_name, providers.get(module, [module])))
    ]
    assert not undeclared, "add them to requirements/runtime.txt, or ROS packages to package.xml"


@pytest.mark.parametrize("name", ["ros-wheels", "ros-wheels-build"])
def test_the_wheels_are_pinned_and_limited_to_where_they_exist(name):
    suited = {"sys_platform": "linux", "platform_machine": "x86_64", "python_version": "3.13"}
    others = {"sys_platform": "darwin", "platform_machine": "aarch64", "python_version": "3.14"}
    for wheel in read_requirements(name):
        assert re.fullmatch(r"==[\d.]+", str(wheel.specifier))
        assert wheel.marker.evaluate(suited)
        assert not any(wheel.marker.evaluate(suited | {key: others[key]}) for key in others)


def test_the_compiled_libraries_import_beside_this_numpy(tmp_path):
    # pip resolves some pairs that then refuse each other.
    code = "import mujoco, numba, pyarrow, scipy.optimize; print(pyarrow.array([7]).to_numpy())"
    assert python(code, tmp_path).strip() == "[7]"


def test_colcon_and_pip_agree_on_the_version():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == so_bench.__version__


@pytest.fixture(scope="module")
def wheel_without_ros(tmp_path_factory):
    """Built with no compiler, by way of the source distribution so that it is checked too."""
    skip_unless_installed("setuptools", 77)
    folder = tmp_path_factory.mktemp("wheel")
    junk = shutil.ignore_patterns(".*", "__pycache__", "bags", "build", "install", "log")
    source = shutil.copytree(ROOT, folder / "source", ignore=junk)
    build = "from build_support import backend; backend.build_{}('..')"
    python(build.format("sdist"), source)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as sdist:
        sdist.extraction_filter = getattr(tarfile, "data_filter", None)
        sdist.extractall(folder)
    unpacked = folder / f"so_bench-{so_bench.__version__}"
    python(build.format("wheel"), unpacked, CXX="no-such-compiler")
    with zipfile.ZipFile(next(folder.glob("*-py3-none-any.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def test_a_wheel_holds_the_shipped_data(wheel_without_ros):
    printed = python("from so_bench import paths; print(paths.DATA_DIR)", wheel_without_ros)
    share = Path(printed.strip())
    assert share == wheel_without_ros / "so_bench" / "share"
    for folder in ("config", "msg", "resource"):
        shipped = {path.relative_to(share) for path in (share / folder).rglob("*.*")}
        assert shipped == {path.relative_to(ROOT) for path in (ROOT / folder).rglob("[!.]*.*")}


def test_a_wheel_without_messages_has_no_part_of_ros(wheel_without_ros):
    metadata = message_from_bytes(next(wheel_without_ros.glob("*/METADATA")).read_bytes())
    assert not ros_wheels(metadata.get_all("Requires-Dist"))
    assert not (wheel_without_ros / "so_bench" / "msg").exists()
    assert not list(wheel_without_ros.rglob("*.so"))


def test_a_wheel_offers_each_extra(wheel_without_ros):
    metadata = message_from_bytes(next(wheel_without_ros.glob("*/METADATA")).read_bytes())
    assert set(metadata.get_all("Provides-Extra")) == {"dev", *(Path(e).name for e in EXTRAS)}
    assert 'torch; extra == "mjlab"' in metadata.get_all("Requires-Dist")


LOAD = """
from so_bench.errors import BenchError
from so_bench.ros.runtime import typesupport
try:
    typesupport.load()
except BenchError as error:
    print(error)
"""


def test_an_install_without_messages_says_why_and_what_to_do(wheel_without_ros):
    reason = (wheel_without_ros / "so_bench" / "messages_not_built.txt").read_text()
    said = python(LOAD, wheel_without_ros)
    assert reason in said
    assert "install so_bench again" in said


def test_typesupport_imports_no_ros(tmp_path):
    modules = python(
        "import sys, so_bench.ros.runtime.typesupport; print(*sys.modules)", tmp_path
    ).split()
    assert not {"rclpy", "so_bench.msg"} & set(modules)


@pytest.fixture
def messages():
    try:
        typesupport.load()
    except BenchError as error:
        pytest.skip(str(error))
    return importlib.import_module("so_bench.msg")


@pytest.mark.parametrize(
    ("module", "said"),
    [
        ("rclpy", "rclpy does not import"),
        ("so_bench.msg", "has none"),
        ("so_bench.so_bench_s__rosidl_typesupport_c", "do not load"),
    ],
)
def test_load_names_the_missing_part(messages, monkeypatch, module, said):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(BenchError, match=said):
        typesupport.load()


def test_the_generated_messages_match_their_definitions(messages):
    for definition in (ROOT / "msg").glob("*.msg"):
        lines = [line.partition("#")[0] for line in definition.read_text().splitlines()]
        fields = [line.split()[1] for line in lines if line.strip() and "=" not in line]
        generated = getattr(messages, definition.stem).get_fields_and_field_types()
        assert list(generated) == fields, "stale messages: run make env"


def test_a_users_own_script_needs_only_the_import(messages, tmp_path):
    script = """
import rclpy
from so_bench.msg import BenchState
rclpy.init()
node, heard = rclpy.create_node("user"), []
node.create_subscription(BenchState, "own_script", heard.append, 1)
publisher = node.create_publisher(BenchState, "own_script", 1)
for _ in range(200):
    publisher.publish(BenchState(tick=7))
    rclpy.spin_once(node, timeout_sec=0.1)
    if heard:
        break
print(heard[0].tick)
"""
    isolated = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": "101"}
    assert python(script, tmp_path, **isolated).split()[-1] == "7"
