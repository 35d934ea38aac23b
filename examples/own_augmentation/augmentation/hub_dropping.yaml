_target_: hub_dropping.HubDropping
drop: 0.3
power: 0.5
search:
  drop: [0.1, 0.2, 0.3, 0.4]
  power: interval(0, 1)
