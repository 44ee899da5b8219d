eddy_component(cache USES base loop task)
