apiVersion: 1
providers:
  - name: Moodwire
    type: file
    options:
      path: /etc/grafana/dashboards
