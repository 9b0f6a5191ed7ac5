bindings:
  - role: roles/compute.viewer
    members:
      - user:dev@example.com
      - group:research
