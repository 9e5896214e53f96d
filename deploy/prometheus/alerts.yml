# critical: frames are not being taken or kept. warning: act tonight. info: may be as intended.
groups:
  - name: nightjar-daemon
    rules:
      - alert: NightjarDown
        expr: up{job="nightjar"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          action: Read `journalctl -u nightjard`. If it runs, Prometheus's page of targets says why the scrape fails.

      - alert: NightjarNotScraped
        expr: absent(up{job="nightjar"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Prometheus knows of no daemon, so no other alert can fire.
          action: List the daemons in targets.yml, under a job named nightjar.

      - alert: NightjarUnhealthy
        expr: nightjar_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} says that it is unhealthy."
          action: Run `nightjar status`, which names the problem.

      - alert: NightjarRestarting
        expr: resets(nightjar_uptime_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in half an hour."
          action: Read the log before each start. If the kernel killed it for memory, lower cache-mib and queue-mib.

      - alert: NightjarReloadFailed
        expr: nightjar_reload_success == 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not read its tokens or profiles again, and uses the old ones."
          action: Mend the file that the log names, and run `systemctl reload nightjard`.

  - name: nightjar-disk
    rules:
      - alert: NightjarFramesNotStored
        expr: increase(nightjar_store_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} refuses frames."
          action: Make room or mend the disk, and leave the clients running, since they hold the frames and retry.

      - alert: NightjarDiskLow
        expr: nightjar_disk_free_bytes / nightjar_disk_total_bytes < 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} has {{ $value | humanizePercentage }} free."
          action: Archive the finished stacks and their raw frames, and then set keep-days or keep-gb.

      - alert: NightjarDiskFilling
        expr: predict_linear(nightjar_disk_free_bytes[30m], 4 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "At this rate, the disk of {{ $labels.instance }} is full within four hours."
          action: Make room now. Retention removes only finished observations, so finish those that are done.

  - name: nightjar-frames
    rules:
      - alert: NightjarFramesFailing
        expr: increase(nightjar_frames_total{outcome="failed"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Frames sent to {{ $labels.instance }} have failed."
          action: The log and the client's answers give each reason. Mend the cause, and send those frames again.

      - alert: NightjarFramesLost
        expr: increase(nightjar_lost_frames_total[30m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Frames that {{ $labels.instance }} had taken can no longer be read or reduced."
          action: The log names each. Check the disk, send those frames again, and finish their observations again.

      - alert: NightjarFinishingFails
        expr: increase(nightjar_finish_failures_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not finish an observation."
          action: Run `nightjar finish --all`, which gives the cause. It is usually a full disk or device.

      - alert: NightjarFramesRejected
        expr: >
          increase(nightjar_frames_total{outcome="rejected"}[15m]) > 3
          and ignoring (outcome)
          increase(nightjar_frames_total{outcome="rejected"}[15m])
          > ignoring (outcome) increase(nightjar_frames_total{outcome="stacked"}[15m])
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejects more frames than it stacks."
          action: Tell the observer, whose page gives the reasons. Look for cloud, lost focus or lost guiding.

      - alert: NightjarBacklog
        expr: nightjar_queue_depth > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Frames have queued for worker {{ $labels.worker }} of {{ $labels.instance }} for five minutes."
          action: See whether a batch shares the daemon. If not, add a device or a daemon, or slow the camera.

      - alert: NightjarSlow
        expr: histogram_quantile(0.95, rate(nightjar_frame_latency_seconds_bucket[5m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One frame in twenty waits over five seconds for its answer from {{ $labels.instance }}."
          action: Find the stage on the dashboard. `receive` is the network or the client; the others are this host.

      # Silence alone is every day's state. This is one detector that stopped, in the last two hours, among others
      # that go on.
      - alert: NightjarDetectorSilent
        expr: >
          (max by (job, detector) (nightjar_last_frame_timestamp_seconds) > time() - 7200)
          < on (job) group_left ()
          ((max by (job) (nightjar_last_frame_timestamp_seconds) > time() - 900) - 900)
        for: 2m
        labels: {severity: info}
        annotations:
          summary: "Detector {{ $labels.detector }} has sent nothing for 15 minutes, while others have."
          action: Unless the instrument was changed, check that detector's controller and its client.

  - name: nightjar-gpu
    rules:
      - alert: NightjarDeviceFailed
        expr: nightjar_device_failures > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} of {{ $labels.instance }} has failed. After two failures it is left out."
          action: Look for Xid errors in `dmesg`. Once the card is sound, restart the daemon, which clears this.

      - alert: NightjarGpuUnused
        expr: >
          count by (job, instance) (nightjar_gpu_memory_total_bytes)
          unless on (job, instance) nightjar_queue_depth{device=~"cuda.*"}
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has a GPU, but runs on the CPU."
          action: Unless that was asked for, the start of the log says why. Check the driver and cuFFT.

      - alert: NightjarGpuHot
        expr: nightjar_gpu_temperature_celsius > 85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} is at {{ $value }} degrees Celsius."
          action: Check the fans and the air supply. A hot card slows itself down.

      - alert: NightjarGpuMemoryFull
        expr: nightjar_gpu_memory_used_bytes / nightjar_gpu_memory_total_bytes > 0.95
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The memory of GPU {{ $labels.gpu }} of {{ $labels.instance }} is nearly full."
          action: Look for other programs with `nvidia-smi`, finish observations that are done, or add a device.

  # These stay quiet without a job named nightjar-proxy.
  - name: nightjar-proxy
    rules:
      # Service discovery drops a dead pod from the targets, so one that has gone counts too.
      - alert: NightjarProxyDown
        expr: max by (job) (present_over_time(up{job="nightjar-proxy"}[1d])) unless on (job) (up == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No proxy answers, so no frame can reach a daemon.
          action: Read HAProxy's log, and check its files with `haproxy -c`.

      - alert: NightjarProxyCutOff
        expr: haproxy_backend_active_servers{job="nightjar-proxy"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The proxy {{ $labels.instance }} cannot reach {{ $labels.proxy }}."
          action: If that daemon runs, check its address in daemons.cfg, and its certificate.
