<?xml version="1.0" encoding="UTF-8"?>
<!-- network.xml for Fast DDS 3, which renamed the writers' times and refuses the old names. -->
<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>so_bench_udp</transport_id>
      <type>UDPv4</type>
      <non_blocking_send>true</non_blocking_send>
      <maxInitialPeersRange>64</maxInitialPeersRange>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="so_bench" is_default_profile="true">
    <rtps>
      <useBuiltinTransports>false</useBuiltinTransports>
      <userTransports><transport_id>so_bench_udp</transport_id></userTransports>
    </rtps>
  </participant>
  <data_writer profile_name="so_bench_writer" is_default_profile="true">
    <times>
      <heartbeat_period><sec>0</sec><nanosec>200000000</nanosec></heartbeat_period>
      <nack_supression_duration><sec>0</sec><nanosec>50000000</nanosec></nack_supression_duration>
    </times>
  </data_writer>
</profiles>
