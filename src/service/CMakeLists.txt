eddy_component(service USES pg diagnose http httpclient)
