# For `promtool test rules`. Samples are a minute apart. A check without exp_alerts expects silence.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  # One missed scrape is forgiven, and other jobs are not ours.
  - interval: 1m
    input_series:
      - {series: 'up{job="nightjar",instance="a"}', values: 1 1 0x20}
      - {series: 'up{job="nightjar",instance="b"}', values: 1 1 0 1x20}
      - {series: 'up{job="node",instance="c"}', values: 0x20}
    alert_rule_test:
      - {alertname: NightjarDown, eval_time: 2m}
      - alertname: NightjarDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: nightjar, instance: a}
            exp_annotations:
              summary: a does not answer.
              action: Read `journalctl -u nightjard`. If it runs, Prometheus's page of targets says why the scrape fails.

  # The only target is taken off the list.
  - interval: 1m
    input_series:
      - {series: 'up{job="nightjar",instance="a"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: NightjarNotScraped, eval_time: 4m}
      - alertname: NightjarNotScraped
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: nightjar}
            exp_annotations:
              summary: Prometheus knows of no daemon, so no other alert can fire.
              action: List the daemons in targets.yml, under a job named nightjar.

  # A daemon that drains is unhealthy for a moment.
  - interval: 1m
    input_series:
      - {series: 'nightjar_healthy{job="nightjar",instance="a"}', values: 1 1 0x20}
      - {series: 'nightjar_healthy{job="nightjar",instance="b"}', values: 1 1 0 1x20}
    alert_rule_test:
      - {alertname: NightjarUnhealthy, eval_time: 2m}
      - alertname: NightjarUnhealthy
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: nightjar, instance: a}
            exp_annotations:
              summary: a says that it is unhealthy.
              action: Run `nightjar status`, which names the problem.

  # One restart is an upgrade.
  - interval: 1m
    input_series:
      - {series: 'nightjar_uptime_seconds{job="nightjar",instance="a"}', values: 900 5 65 5 65 5+60x50}
      - {series: 'nightjar_uptime_seconds{job="nightjar",instance="b"}', values: 900 5+60x55}
    alert_rule_test:
      - {alertname: NightjarRestarting, eval_time: 4m}
      - {alertname: NightjarRestarting, eval_time: 45m}
      - alertname: NightjarRestarting
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: nightjar, instance: a}
            exp_annotations:
              summary: a has restarted 3 times in half an hour.
              action: Read the log before each start. If the kernel killed it for memory, lower cache-mib and queue-mib.

  # It ends with the next good reload.
  - interval: 1m
    input_series:
      - {series: 'nightjar_reload_success{job="nightjar",instance="a"}', values: 1 1 0 0 1x5}
    alert_rule_test:
      - {alertname: NightjarReloadFailed, eval_time: 1m}
      - {alertname: NightjarReloadFailed, eval_time: 5m}
      - alertname: NightjarReloadFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: nightjar, instance: a}
            exp_annotations:
              summary: a could not read its tokens or profiles again, and uses the old ones.
              action: Mend the file that the log names, and run `systemctl reload nightjard`.

  # Old failures, and a counter that starts again, are no news.
  - interval: 1m
    input_series:
      - {series: 'nightjar_store_failures_total{job="nightjar",instance="a"}', values: 0 0 0 2x20}
      - {series: 'nightjar_store_failures_total{job="nightjar",instance="b"}', values: 7 7 7 0x20}
    alert_rule_test:
      - {alertname: NightjarFramesNotStored, eval_time: 2m}
      - {alertname: NightjarFramesNotStored, eval_time: 12m}
      - alertname: NightjarFramesNotStored
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: nightjar, instance: a}
            exp_annotations:
              summary: The disk of a refuses frames.
              action: Make room or mend the disk, and leave the clients running, since they hold the frames and retry.

  # 5% and 20% are free.
  - interval: 1m
    input_series:
      - {series: 'nightjar_disk_free_bytes{job="nightjar",instance="a"}', values: 50x20}
      - {series: 'nightjar_disk_total_bytes{job="nightjar",instance="a"}', values: 1000x20}
      - {series: 'nightjar_disk_free_bytes{job="nightjar",instance="b"}', values: 200x20}
      - {series: 'nightjar_disk_total_bytes{job="nightjar",instance="b"}', values: 1000x20}
    alert_rule_test:
      - {alertname: NightjarDiskLow, eval_time: 4m}
      - alertname: NightjarDiskLow
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: nightjar, instance: a}
            exp_annotations:
              summary: The disk of a has 5% free.
              action: Archive the finished stacks and their raw frames, and then set keep-days or keep-gb.

  # Full in 200 minutes, and in 1,000.
  - interval: 1m
    input_series:
      - {series: 'nightjar_disk_free_bytes{job="nightjar",instance="a"}', values: 1000-5x60}
      - {series: 'nightjar_disk_free_bytes{job="nightjar",instance="b"}', values: 1000-1x60}
    alert_rule_test:
      - {alertname: NightjarDiskFilling, eval_time: 10m}
      - alertname: NightjarDiskFilling
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: nightjar, instance: a}
            exp_annotations:
              summary: At this rate, the disk of a is full within four hours.
              action: Make room now. Retention removes only finished observations, so finish those that are done.

  # One frame is enough.
  - interval: 1m
    input_series:
      - {series: 'nightjar_frames_total{job="nightjar",instance="a",outcome="failed"}', values: 0 0 0 1x30}
      - {series: 'nightjar_frames_total{job="nightjar",instance="b",outcome="stacked"}', values: 0+9x30}
    alert_rule_test:
      - {alertname: NightjarFramesFailing, eval_time: 2m}
      - {alertname: NightjarFramesFailing, eval_time: 20m}
      - alertname: NightjarFramesFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: nightjar, instance: a, outcome: failed}
            exp_annotations:
              summary: Frames sent to a have failed.
              action: The log and the client's answers give each reason. Mend the cause, and send those frames again.

  - interval: 1m
    input_series:
      - {series: 'nightjar_lost_frames_total{job="nightjar",instance="a"}', values: 0 0 0 1x60}
      - {series: 'nightjar_finish_failures_total{job="nightjar",instance="a"}', values: 0x9 1x60}
    alert_rule_test:
      - {alertname: NightjarFramesLost, eval_time: 2m}
      - {alertname: NightjarFramesLost, eval_time: 40m}
      - alertname: NightjarFramesLost
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: nightjar, instance: a}
            exp_annotations:
              summary: Frames that a had taken can no longer be read or reduced.
              action: The log names each. Check the disk, send those frames again, and finish their observations again.
      - {alertname: NightjarFinishingFails, eval_time: 5m}
      - alertname: NightjarFinishingFails
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: nightjar, instance: a}
            exp_annotations:
              summary: a could not finish an observation.
              action: Run `nightjar finish --all`, which gives the cause. It is usually a full disk or device.

  # Most of many; few of many; and the only frame.
  - interval: 1m
    input_series:
      - {series: 'nightjar_frames_total{job="nightjar",instance="a",outcome="rejected"}', values: 0+2x30}
      - {series: 'nightjar_frames_total{job="nightjar",instance="a",outcome="stacked"}', values: 0+1x30}
      - {series: 'nightjar_frames_total{job="nightjar",instance="b",outcome="rejected"}', values: 0+2x30}
      - {series: 'nightjar_frames_total{job="nightjar",instance="b",outcome="stacked"}', values: 0+9x30}
      - {series: 'nightjar_frames_total{job="nightjar",instance="c",outcome="rejected"}', values: 0x9 1x20}
      - {series: 'nightjar_frames_total{job="nightjar",instance="c",outcome="stacked"}', values: 0x30}
    alert_rule_test:
      - {alertname: NightjarFramesRejected, eval_time: 0m}
      - alertname: NightjarFramesRejected
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: nightjar, instance: a, outcome: rejected}
            exp_annotations:
              summary: a rejects more frames than it stacks.
              action: Tell the observer, whose page gives the reasons. Look for cloud, lost focus or lost guiding.

  # A queue that empties between bursts is keeping up.
  - interval: 1m
    input_series:
      - {series: 'nightjar_queue_depth{job="nightjar",instance="a",worker="0"}', values: 6x20}
      - {series: 'nightjar_queue_depth{job="nightjar",instance="a",worker="1"}', values: 9 9 9 0 9 9 9 0 9 9}
    alert_rule_test:
      - {alertname: NightjarBacklog, eval_time: 4m}
      - alertname: NightjarBacklog
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: nightjar, instance: a, worker: "0"}
            exp_annotations:
              summary: Frames have queued for worker 0 of a for five minutes.
              action: See whether a batch shares the daemon. If not, add a device or a daemon, or slow the camera.

  # 10% of the frames are slow; 1%; and there are none.
  - interval: 1m
    input_series:
      - {series: 'nightjar_frame_latency_seconds_bucket{job="nightjar",instance="a",le="5"}', values: 0+90x30}
      - {series: 'nightjar_frame_latency_seconds_bucket{job="nightjar",instance="a",le="15"}', values: 0+100x30}
      - {series: 'nightjar_frame_latency_seconds_bucket{job="nightjar",instance="a",le="+Inf"}', values: 0+100x30}
      - {series: 'nightjar_frame_latency_seconds_bucket{job="nightjar",instance="b",le="5"}', values: 0+99x30}
      - {series: 'nightjar_frame_latency_seconds_bucket{job="nightjar",instance="b",le="15"}', values: 0+100x30}
      - {series: 'nightjar_frame_latency_seconds_bucket{job="nightjar",instance="b",le="+Inf"}', values: 0+100x30}
      - {series: 'nightjar_frame_latency_seconds_bucket{job="nightjar",instance="c",le="5"}', values: 0+0x30}
      - {series: 'nightjar_frame_latency_seconds_bucket{job="nightjar",instance="c",le="15"}', values: 0+0x30}
      - {series: 'nightjar_frame_latency_seconds_bucket{job="nightjar",instance="c",le="+Inf"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: NightjarSlow, eval_time: 5m}
      - alertname: NightjarSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: nightjar, instance: a}
            exp_annotations:
              summary: One frame in twenty waits over five seconds for its answer from a.
              action: Find the stage on the dashboard. `receive` is the network or the client; the others are this host.

  # One detector stops at once, and one, on another daemon, goes on.
  - interval: 1m
    input_series:
      - {series: 'nightjar_last_frame_timestamp_seconds{job="nightjar",instance="a",detector="left"}', values: 1x200}
      - {series: 'nightjar_last_frame_timestamp_seconds{job="nightjar",instance="b",detector="right"}', values: 0+60x200}
    alert_rule_test:
      - {alertname: NightjarDetectorSilent, eval_time: 14m}
      - {alertname: NightjarDetectorSilent, eval_time: 130m}
      - alertname: NightjarDetectorSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, job: nightjar, detector: left}
            exp_annotations:
              summary: Detector left has sent nothing for 15 minutes, while others have.
              action: Unless the instrument was changed, check that detector's controller and its client.

  # At dawn, all stop within minutes of each other.
  - interval: 1m
    input_series:
      - {series: 'nightjar_last_frame_timestamp_seconds{job="nightjar",instance="a",detector="left"}', values: 1x60}
      - {series: 'nightjar_last_frame_timestamp_seconds{job="nightjar",instance="b",detector="right"}', values: 0+60x5 300x55}
    alert_rule_test:
      - {alertname: NightjarDetectorSilent, eval_time: 19m}
      - {alertname: NightjarDetectorSilent, eval_time: 40m}

  # Only the card that failed is named.
  - interval: 1m
    input_series:
      - {series: 'nightjar_device_failures{job="nightjar",instance="a",device="cuda:0"}', values: 0 0 1x9}
      - {series: 'nightjar_device_failures{job="nightjar",instance="a",device="cuda:1"}', values: 0x11}
    alert_rule_test:
      - {alertname: NightjarDeviceFailed, eval_time: 1m}
      - alertname: NightjarDeviceFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: nightjar, instance: a, device: "cuda:0"}
            exp_annotations:
              summary: cuda:0 of a has failed. After two failures it is left out.
              action: Look for Xid errors in `dmesg`. Once the card is sound, restart the daemon, which clears this.

  # A card that is not used; one that is; and a host without one.
  - interval: 1m
    input_series:
      - {series: 'nightjar_gpu_memory_total_bytes{job="nightjar",instance="a",gpu="0"}', values: 80x20}
      - {series: 'nightjar_queue_depth{job="nightjar",instance="a",device="cpu"}', values: 0x20}
      - {series: 'nightjar_gpu_memory_total_bytes{job="nightjar",instance="b",gpu="0"}', values: 80x20}
      - {series: 'nightjar_queue_depth{job="nightjar",instance="b",device="cuda:0"}', values: 0x20}
      - {series: 'nightjar_queue_depth{job="nightjar",instance="c",device="cpu"}', values: 0x20}
    alert_rule_test:
      - {alertname: NightjarGpuUnused, eval_time: 4m}
      - alertname: NightjarGpuUnused
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: info, job: nightjar, instance: a}
            exp_annotations:
              summary: a has a GPU, but runs on the CPU.
              action: Unless that was asked for, the start of the log says why. Check the driver and cuFFT.

  # A hot card, and a busy one.
  - interval: 1m
    input_series:
      - {series: 'nightjar_gpu_temperature_celsius{job="nightjar",instance="a",gpu="0"}', values: 90x20}
      - {series: 'nightjar_gpu_temperature_celsius{job="nightjar",instance="b",gpu="0"}', values: 75x20}
    alert_rule_test:
      - {alertname: NightjarGpuHot, eval_time: 4m}
      - alertname: NightjarGpuHot
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: nightjar, instance: a, gpu: "0"}
            exp_annotations:
              summary: GPU 0 of a is at 90 degrees Celsius.
              action: Check the fans and the air supply. A hot card slows itself down.

  # 99% and 75% are in use.
  - interval: 1m
    input_series:
      - {series: 'nightjar_gpu_memory_used_bytes{job="nightjar",instance="a",gpu="0"}', values: 79x20}
      - {series: 'nightjar_gpu_memory_total_bytes{job="nightjar",instance="a",gpu="0"}', values: 80x20}
      - {series: 'nightjar_gpu_memory_used_bytes{job="nightjar",instance="b",gpu="0"}', values: 60x20}
      - {series: 'nightjar_gpu_memory_total_bytes{job="nightjar",instance="b",gpu="0"}', values: 80x20}
    alert_rule_test:
      - {alertname: NightjarGpuMemoryFull, eval_time: 9m}
      - alertname: NightjarGpuMemoryFull
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: nightjar, instance: a, gpu: "0"}
            exp_annotations:
              summary: The memory of GPU 0 of a is nearly full.
              action: Look for other programs with `nvidia-smi`, finish observations that are done, or add a device.

  # One proxy fails, and later the other leaves the targets.
  - interval: 1m
    input_series:
      - {series: 'up{job="nightjar-proxy",instance="p"}', values: 1 1 0x20}
      - {series: 'up{job="nightjar-proxy",instance="q"}', values: 1x9 stale}
      - {series: 'up{job="nightjar",instance="a"}', values: 1x20}
      - {series: 'haproxy_backend_active_servers{job="nightjar-proxy",instance="q",proxy="n0"}', values: 1 0 1x7}
      - {series: 'haproxy_backend_active_servers{job="nightjar-proxy",instance="q",proxy="n1"}', values: 1 1 1 0x6}
    alert_rule_test:
      - {alertname: NightjarProxyDown, eval_time: 8m}
      - alertname: NightjarProxyDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: nightjar-proxy}
            exp_annotations:
              summary: No proxy answers, so no frame can reach a daemon.
              action: Read HAProxy's log, and check its files with `haproxy -c`.
      - {alertname: NightjarProxyCutOff, eval_time: 2m}
      - alertname: NightjarProxyCutOff
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: nightjar-proxy, instance: q, proxy: n1}
            exp_annotations:
              summary: The proxy q cannot reach n1.
              action: If that daemon runs, check its address in daemons.cfg, and its certificate.
