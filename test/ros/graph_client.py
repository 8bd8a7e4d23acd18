"""A user's own node, in the test's process. Import it after `need_ros()`."""

import rclpy
from graph_runs import wait_for
from lifecycle_msgs.srv import ChangeState, GetState
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from so_bench.msg import BenchState


class Client:
    def __init__(self, domain):
        self.context = rclpy.Context()
        self.context.init(domain_id=domain)
        self.node = rclpy.create_node("client", namespace="/bench", context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.state = None
        self.node.create_subscription(BenchState, "state", lambda m: setattr(self, "state", m), 1)
        self._publishers = {
            JointState: self.node.create_publisher(JointState, "command", 10),
            JointTrajectory: self.node.create_publisher(JointTrajectory, "joint_trajectory", 10),
        }

    def until(self, condition, what):
        def holds():
            self.executor.spin_once(timeout_sec=0.05)
            return self.state is not None and condition(self.state)

        wait_for(holds, what)

    def wait_ticks(self, count):
        self.state = None
        self.until(lambda _: True, "a state")
        tick = self.state.tick
        self.until(lambda state: state.tick > tick + count, "time to pass")

    def send(self, message):
        publisher = self._publishers[type(message)]
        wait_for(publisher.get_subscription_count, "the driver")
        publisher.publish(message)

    def call(self, kind, name, request=None):
        client = self.node.create_client(kind, name)
        assert client.wait_for_service(timeout_sec=60)
        future = client.call_async(request or kind.Request())
        self.executor.spin_until_future_complete(future, timeout_sec=60)
        return future.result()

    def transition(self, label):
        request = ChangeState.Request()
        request.transition.label = label
        assert self.call(ChangeState, "driver/change_state", request).success
        return self.call(GetState, "driver/get_state").current_state.label
