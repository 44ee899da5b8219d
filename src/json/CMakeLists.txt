eddy_component(json USES base)
