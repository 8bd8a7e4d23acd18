<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS on every interface, for a run with the network option.

  UDP alone, and never blocking: shared memory has locks that a stopped subscriber can be holding.
  A lost last message is sent again only after a heartbeat, which by default takes 3 s.
  With no time of NACK suppression, every message would wake a timer thread.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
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
      <heartbeatPeriod><sec>0</sec><nanosec>200000000</nanosec></heartbeatPeriod>
      <nackSupressionDuration><sec>0</sec><nanosec>50000000</nanosec></nackSupressionDuration>
    </times>
  </data_writer>
</profiles>
