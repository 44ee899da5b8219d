eddy_component(process USES base metrics loop work net task stream trace)
