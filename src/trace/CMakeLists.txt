eddy_component(trace USES json metrics pgwire task)
