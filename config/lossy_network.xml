<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS 2 settings for audio over Wi-Fi. Name this file in FASTRTPS_DEFAULT_PROFILES_FILE on
     both machines. docs/integration.md says why. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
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
      <heartbeatPeriod>
        <sec>0</sec>
        <nanosec>30000000</nanosec>
      </heartbeatPeriod>
    </times>
  </data_writer>
</profiles>
