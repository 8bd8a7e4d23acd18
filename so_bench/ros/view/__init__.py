"""What rviz, PlotJuggler and `so-bench watch` show."""
