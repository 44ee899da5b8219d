eddy_component(loop USES base PACKAGES liburing)
