eddy_component(work USES loop)
