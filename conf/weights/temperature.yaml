# For the weather example: the temperature matters most.
values:
  temp_change_next6h: 6
  dewp_change_next6h: 1
  pressure_change_next6h: 1
  wind_u_change_next6h: 1
  wind_v_change_next6h: 1
