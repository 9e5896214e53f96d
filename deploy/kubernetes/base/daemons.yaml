apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nightjar
spec:
  serviceName: nightjar
  # Each needs a Service in daemon-services.yaml and a backend in daemons.cfg.
  replicas: 3
  # No daemon needs another, so one that cannot start must not hold back the next.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: nightjard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nightjard
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Finishing gets 20 s, and the frames that were taken must reach the disk.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 7470
        runAsGroup: 7470
        fsGroup: 7470
        # Otherwise every start would walk the whole spool.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: nightjard
      containers:
        - name: nightjard
          image: nightjar
          args:
            - --config=/etc/nightjar/nightjard.toml
            # Prometheus and browsers come by the name of this pod's own Service.
            - --http-name=$(POD_NAME).$(POD_NAMESPACE).svc
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: grpc, containerPort: 7470}
            - {name: http, containerPort: 7471}
          resources:
            requests: {cpu: "4", memory: 12Gi, nvidia.com/gpu: 1}
            limits: {memory: 12Gi, nvidia.com/gpu: 1}
          # /healthz fails on a full disk and while draining. A restart cures neither, so only readiness asks it.
          # The port opens once the index has been read, which may take ten minutes here.
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            tcpSocket: {port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {port: http, path: /healthz, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/nightjar}
            - {name: configuration, mountPath: /etc/nightjar, readOnly: true}
            - {name: tls, mountPath: /run/secrets/nightjar/tls, readOnly: true}
            - {name: tokens, mountPath: /run/secrets/nightjar/tokens, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: configuration, configMap: {name: nightjard}}
        - {name: tls, secret: {secretName: nightjar-tls, defaultMode: 0440}}
        - {name: tokens, secret: {secretName: nightjar-tokens, defaultMode: 0440}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Ti
