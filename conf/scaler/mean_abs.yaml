method: mean_abs
calibrate: false
