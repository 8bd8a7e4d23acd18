{# PlotJuggler's layout, a Jinja template that ros/view/layouts.py fills in. #}
{% set joint_tabs = {
  "Position": {"command": "#8c8c8c", "real": "#e69f00", "shadow": "#0072b2"},
  "Error": {"band_low": "#009e73", "band_high": "#009e73", "error": "#d55e00"},
} %}
{% set joint_colours = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"] %}
{# Each signal's unit, as `so-bench watch` has it, and how many of it make the topic's own. #}
{% set signals = [("load", "%", 100), ("current", "A", 1), ("voltage", "V", 1), ("temperature", "°C", 1)] %}
{% set degrees_per_rad = 57.29578 %}
{# Only a transform can rename a curve, whose full name would cover the plot. #}
{% macro curve(name, joint, legend, colour, scale) %}
<curve name="{{ namespace }}/{{ topics[name] }}/{{ joint }}/position" color="{{ colour }}">
  <transform name="Scale/Offset" alias="{{ legend }}">
    <options time_offset="0" value_offset="0" value_scale="{{ scale }}"/>
  </transform>
</curve>
{% endmacro %}
{% macro shares(count) %}
count="{{ count }}" sizes="{{ (["%.4f" % (1 / count)] * count) | join(";") }}"
{%- endmacro %}
{# A plot for each of `plots`, in two columns. #}
{% macro tab(name, plots) %}
{% set columns = plots | batch((plots | length + 1) // 2) | list %}
<Tab tab_name="{{ name }}" containers="1">
  <Container>
    <DockSplitter orientation="|" {{ shares(columns | length) }}>
    {% for column in columns %}
      {% if column[1:] %}<DockSplitter orientation="-" {{ shares(column | length) }}>{% endif %}
      {% for plot in column %}{{ caller(plot) }}{% endfor %}
      {% if column[1:] %}</DockSplitter>{% endif %}
    {% endfor %}
    </DockSplitter>
  </Container>
</Tab>
{% endmacro %}
<root>
  <tabbed_widget name="Main Window" parent="main_window">
    {% for title, colours in joint_tabs.items() %}
    {% call(joint) tab(title, rig.joint_names) %}
    <DockArea name="{{ joint }}, °">
      <plot mode="TimeSeries" style="Lines">
        {% for name, colour in colours.items() %}
        {{ curve(name, joint, name, colour, degrees_per_rad) }}
        {% endfor %}
      </plot>
    </DockArea>
    {% endcall %}
    {% endfor %}
    {% call(signal) tab("Signals", signals) %}
    {% set name, unit, scale = signal %}
    <DockArea name="{{ name }}, {{ unit }}">
      <plot mode="TimeSeries" style="Lines">
        {% for joint in rig.joint_names %}
        {{ curve(name, joint, joint, loop.cycle(*joint_colours), scale) }}
        {% endfor %}
      </plot>
    </DockArea>
    {% endcall %}
    <currentTabIndex index="0"/>
  </tabbed_widget>
  <use_relative_time_offset enabled="1"/>
  <Plugins>
    <plugin ID="ROS2 Topic Subscriber">
      {# Every curve is on the driver's clock. #}
      <use_header_stamp value="true"/>
      <max_array_size value="100"/>
      <selected_topics value="{{ namespace }}/{{ topics.values() | join(";" ~ namespace ~ "/") }}"/>
    </plugin>
  </Plugins>
  <previouslyLoaded_Streamer name="ROS2 Topic Subscriber"/>
</root>
