eddy_component(process USES base loop work net task stream trace)
