"""The pip side of the build. It uses the standard library and setuptools, and is not installed."""
