apiVersion: 1
providers:
  - name: socioscope
    type: file
    folder: socioscope
    options:
      path: /etc/grafana/dashboards
