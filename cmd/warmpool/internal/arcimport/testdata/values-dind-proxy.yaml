githubConfigUrl: https://git.octo.example/octo
githubConfigSecret:
  github_app_id: "4711"
  github_app_installation_id: "815"
  github_app_private_key: invented-key-for-this-test
runnerScaleSetName: images
namespaceOverride: ci
minRunners: 1
maxRunners: 20
containerMode: {type: dind}
proxy:
  http: {url: "http://proxy.octo.example:8080/"}
  https: {url: "http://proxy.octo.example:8443", credentialSecretRef: proxy-login}
  noProxy: [.octo.example]
githubServerTLS:
  certificateFrom:
    configMapKeyRef: {name: roots, key: bundle.pem}
  runnerMountPath: /usr/local/share/ca-certificates/
template:
  metadata:
    annotations: {octo.example/scrape: "on"}
  spec:
    containers:
      - name: runner
        image: registry.octo.example/runner:3
        env:
          - {name: NPM_TOKEN, value: invented-npm-token}
          - {name: RETRIES, value: 3}
        resources:
          limits: {cpu: 2, memory: 4Gi}
    volumes:
      - {name: work, emptyDir: {sizeLimit: 10Gi}}
