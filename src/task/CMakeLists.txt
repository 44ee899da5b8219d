eddy_component(task USES base loop work)
