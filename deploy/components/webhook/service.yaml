apiVersion: v1
kind: Service
metadata:
  name: warmpool-webhook
  namespace: warmpool-system
spec:
  selector:
    app.kubernetes.io/name: warmpool
    app.kubernetes.io/component: controller
  ports:
    - {name: http, port: 80, targetPort: webhook}
