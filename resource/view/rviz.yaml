{# rviz's layout, a Jinja template that ros/view/layouts.py fills in. #}
Panels:
  - {Class: rviz_common/Displays, Name: Displays}
Visualization Manager:
  Name: root
  Enabled: true
  Global Options: {Fixed Frame: {{ frame | tojson }}, Frame Rate: 30}
  Displays:
    - Class: rviz_default_plugins/Grid
      Name: Table
      Enabled: {{ (rig.pendulum is none) | tojson }}
      Cell Size: 0.05
      Plane Cell Count: 20
      Offset: {X: 0, Y: 0, Z: {{ "%f" % (rig.table_height_m or 0) }}}
    {% for role, name in {"": "Real model", "shadow/": "Shadow model"}.items() %}
    - Class: rviz_default_plugins/RobotModel
      Name: {{ name }}
      Enabled: {{ has_models | tojson }}
      Description Source: Topic
      Description Topic:
        Value: {{ (namespace ~ "/" ~ role ~ "robot_description") | tojson }}
        Depth: 1
        Durability Policy: Transient Local
        Reliability Policy: Reliable
    {% endfor %}
    {% for topic, name in markers.items() %}
    - Class: rviz_default_plugins/MarkerArray
      Name: {{ name }}
      Enabled: {{ (name == "Errors" or not has_models) | tojson }}
      Topic:
        Value: {{ (namespace ~ "/" ~ topic) | tojson }}
        Depth: 1
        Reliability Policy: Best Effort
    {% endfor %}
  Tools:
    - Class: rviz_default_plugins/MoveCamera
  Views:
    Current:
      Class: rviz_default_plugins/Orbit
      Name: Current View
      Distance: {{ camera.distance_m | round(3) }}
      Focal Point:
        {% for axis in "XYZ" %}
        {{ axis }}: {{ camera.focus_m[loop.index0] | round(3) }}
        {% endfor %}
      Pitch: {{ camera.pitch_rad }}
      Yaw: {{ camera.yaw_rad }}
Window Geometry: {Width: 1200, Height: 800}
