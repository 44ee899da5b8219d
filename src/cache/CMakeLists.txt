eddy_component(cache USES base metrics loop task)
