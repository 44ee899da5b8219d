eddy_component(metrics USES base)
