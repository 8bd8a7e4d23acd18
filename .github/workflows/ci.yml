name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST

jobs:
  checks:
    name: Python ${{ matrix.python }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The last one is the default; the peers need 3.12.
          python-version: |
            3.12
            ${{ matrix.python }}
      - run: .ci/run PYTHON=python3

  numpy1:
    name: NumPy 1.26
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: make test EXTRAS=view NUMPY=1.26.4

  jazzy:
    name: colcon, ros2 launch and rosbag2
    runs-on: ubuntu-24.04
    container: ros:jazzy
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/so_bench
      - name: Install the dependencies
        run: |
          apt-get update -q
          apt-get install -qy python3-venv
          rosdep update --rosdistro jazzy
          rosdep install --from-paths src --ignore-src --rosdistro jazzy -y
          python3 -m venv --system-site-packages .venv
          cd src/so_bench/requirements
          grep -vE '^(numpy|scipy|jax|jaxlib|ml-dtypes)==' pins.txt > "$RUNNER_TEMP/pins.txt"
          ../../../.venv/bin/pip install -r runtime.txt -r dev.txt -c "$RUNNER_TEMP/pins.txt" 'numpy<2'
      - name: Build
        run: |
          source /opt/ros/jazzy/setup.bash
          colcon build --event-handlers console_cohesion+
      # From the workspace, so that the source tree cannot hide the installed package.
      - name: Test
        run: |
          source install/setup.bash
          export PYTHONPATH="$PWD/.venv/lib/python3.12/site-packages:$PYTHONPATH"
          python3 -c 'import launch_ros, rosbag2_py, so_bench.msg'
          ros2 run so_bench so-bench --help
          .venv/bin/python -m pytest src/so_bench/test
