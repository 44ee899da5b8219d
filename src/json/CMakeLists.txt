eddy_component(json USES base PACKAGES jansson)
