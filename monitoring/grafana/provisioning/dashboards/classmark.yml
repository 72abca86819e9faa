apiVersion: 1
providers:
  - name: classmark
    type: file
    options:
      path: /var/lib/grafana/dashboards
