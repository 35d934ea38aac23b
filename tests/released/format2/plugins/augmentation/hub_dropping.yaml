_target_: hub_dropping.HubDropping
drop: 0.3
power: 0.5
