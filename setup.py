"""The parts of the pip build that depend on the machine. colcon reads CMakeLists.txt instead."""

import shutil
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

from build_support import messages, ros

ROS = ros.found()


class BuildPackage(build_py):
    """Adds the messages and the shipped data to the Python sources."""

    def run(self) -> None:
        """Build into the checkout for an editable install, else into the wheel."""
        if self.editable_mode:
            messages.install(ROS, ros.ROOT / "so_bench")
            return
        package = Path(self.build_lib, "so_bench")
        # setuptools would ship what an earlier build left here.
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        for folder in ("config", "msg", "resource"):
            shutil.copytree(ros.ROOT / folder, package / "share" / folder)
        messages.install(ROS, package)


class Package(Distribution):
    """Tags the wheel for this Python and platform when it holds compiled messages."""

    def has_ext_modules(self) -> bool:
        """Whether the messages are built."""
        return not ROS.lack


setup(
    cmdclass={"build_py": BuildPackage},
    distclass=Package,
    install_requires=ros.run_requirements(ROS),
    extras_require={"dev": ros.requirements("dev"), **ros.extras()},
)
