<?xml version="1.0" encoding="UTF-8"?>
<!-- lossy_network.xml for Fast DDS 3, as in Kilted, which renamed an element. Name this file in
     FASTDDS_DEFAULT_PROFILES_FILE on both machines. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="lossy_network" is_default_profile="true">
    <rtps>
      <propertiesPolicy>
        <properties>
          <!-- One packet a datagram. Linux holds the pieces of a broken datagram for 30 s, and
               drops new ones once that store is full. -->
          <property>
            <name>fastdds.max_message_size</name>
            <value>1400</value>
          </property>
        </properties>
      </propertiesPolicy>
    </rtps>
  </participant>
  <data_writer profile_name="prompt_repair" is_default_profile="true">
    <times>
      <!-- A reader asks for what it missed on each heartbeat, by default only every 3 s. -->
      <heartbeat_period>
        <sec>0</sec>
        <nanosec>30000000</nanosec>
      </heartbeat_period>
    </times>
  </data_writer>
</profiles>
