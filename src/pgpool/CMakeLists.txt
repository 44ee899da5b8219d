eddy_component(pgpool USES base breaker metrics pgwire loop work net PACKAGES libxxhash)
