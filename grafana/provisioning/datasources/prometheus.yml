apiVersion: 1
datasources:
  - name: Prometheus
    # The dashboards name this uid. Provisioning does not fill in ${DS_…} placeholders.
    uid: moodwire-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 15s
