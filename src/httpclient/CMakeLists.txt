eddy_component(httpclient USES base breaker metrics loop net task trace PACKAGES libcurl)
