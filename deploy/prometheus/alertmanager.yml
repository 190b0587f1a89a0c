route:
  receiver: operators
  group_by: [alertname, job]
  repeat_interval: 12h

receivers:
  # Until this has email_configs, slack_configs or the like, alerts show only on Alertmanager's page.
  - name: operators

inhibit_rules:
  # A cause hides its symptoms.
  - source_matchers: ['alertname =~ "SocioscopeSourceDown|SocioscopeDiskFull"']
    target_matchers: ['alertname = "SocioscopeWatermarkStuck"']
    equal: [job, instance]
  - source_matchers: ['alertname = "SocioscopeSourceDown"']
    target_matchers: ['alertname =~ "SocioscopeSourceSilent|SocioscopeSourceLagging"']
    equal: [job, instance, source]
  - source_matchers: ['alertname = "SocioscopeDiskFull"']
    target_matchers: ['alertname =~ "Socioscope(DiskFilling|SourceSilent|SourceLagging|AnalysisStuck)"']
    equal: [job, instance]
