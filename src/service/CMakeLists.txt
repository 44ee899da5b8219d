eddy_component(service USES http PACKAGES libdw)
