# Generated from the route table by 'go generate ./...'. Do not edit.
openapi: 3.1.0
info:
  description: 'Times are RFC 3339. Durations are written like 1d2h30m. A host may be a list with ranges, such as gpu[001-018]. A refusal has its facts in error.details[0], a google.rpc.ErrorInfo: reason is its kind, and metadata holds those it has of field, value, cause, resource, requested, fits, earliestStartTime and latestEndTime. With dryRun, an answer also has the fields of DryRun. A change that does not list If-Match refuses it.'
  title: Berth operator API
  version: v1
security:
  - token: []
paths:
  /berth/v1/alerts:
    get:
      operationId: alerts.list
      summary: List what has failed, is settling, is flapping, is held by the failure cap or is not delivered.
      x-permission: berth.fleet.get
      parameters:
        - name: zone
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/AlertList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/audit:
    get:
      operationId: audit.list
      summary: List audit events, newest first.
      x-permission: berth.audit.list
      parameters:
        - name: actor
          in: query
          schema: {type: string}
        - name: project
          in: query
          schema: {type: string}
        - name: method
          in: query
          schema: {type: string}
        - name: target
          in: query
          schema: {type: string}
        - name: from
          in: query
          schema: {type: string}
        - name: to
          in: query
          schema: {type: string}
        - name: refused
          in: query
          schema: {type: boolean}
        - name: limit
          in: query
          schema: {type: integer}
        - name: pageToken
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/AuditEventList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/backup:
    get:
      operationId: backup
      summary: Download the database as it is at one moment.
      x-permission: berth.system.backup
      responses:
        "200":
          description: A file.
          content: {application/vnd.sqlite3: {}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/bookings:
    get:
      operationId: bookings.list
      summary: List bookings with their plans.
      x-permission: berth.bookings.list
      parameters:
        - name: zone
          in: query
          schema: {type: string}
        - name: project
          in: query
          schema: {type: string}
        - name: atRisk
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/BookingList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/check:
    get:
      operationId: check
      summary: Audit the guarantees, in memory and in the database.
      x-permission: berth.system.check
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/CheckResult'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/check/repair:
    post:
      operationId: check.repair
      summary: Make the ledger's accounts agree with the records.
      x-permission: berth.system.repair
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/RepairResult'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/clock:
    get:
      operationId: clock.get
      summary: Read the time that the rules see.
      x-permission: signedIn
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Clock'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    post:
      operationId: clock.move
      summary: Move a sandbox's clock, and run all that falls due.
      x-permission: berth.system.setClock
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ClockMove'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Clock'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/closures:
    get:
      operationId: closures.list
      summary: List the hosts that cannot be had, when, and why.
      x-permission: berth.fleet.get
      parameters:
        - name: zone
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/ClosureList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/connections:
    get:
      operationId: connections.list
      summary: List the clusters that zones follow.
      x-permission: berth.fleet.get
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/ConnectionList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    post:
      operationId: connections.create
      summary: Take over a cluster's nodes, accounts and members, and follow them from now on. It also needs the right to change tenants and access.
      x-permission: berth.fleet.update
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/NewConnection'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Adoption'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/demand:
    get:
      operationId: demand.list
      summary: Show what was asked of each pool and what came of it, how it was used, and what more hosts would have changed.
      x-permission: berth.usage.list
      parameters:
        - name: from
          in: query
          required: true
          schema: {type: string}
        - name: to
          in: query
          schema: {type: string}
        - name: zone
          in: query
          schema: {type: string}
        - name: addHosts
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/PoolDemandList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/hosts:
    get:
      operationId: hosts.list
      summary: List hosts.
      x-permission: berth.fleet.get
      parameters:
        - name: zone
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/HostList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    post:
      operationId: hosts.import
      summary: Add, move and remove hosts, whole or not at all.
      x-permission: berth.fleet.update
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Import'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/FleetChange'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/machineTypes:
    post:
      operationId: machineTypes.add
      summary: Extend the catalog of machine types.
      x-permission: berth.fleet.update
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/MachineTypes'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Imported'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/maintenance:
    get:
      operationId: maintenance.list
      summary: List pending and ongoing maintenance.
      x-permission: berth.maintenance.list
      parameters:
        - name: zone
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/MaintenanceList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/mayRead:
    get:
      operationId: mayRead
      summary: Say whether the caller may GET a path of either API. Asking leaves no refusal in the audit log.
      x-permission: signedIn
      parameters:
        - name: path
          in: query
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/ReadPermission'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/notices/deliveries:
    get:
      operationId: notices.deliveries
      summary: List up to 1,000 notices that have not been sent.
      x-permission: berth.notices.list
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/NoticeDeliveryList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/notices/operators:
    get:
      operationId: notices.getOperators
      summary: List the addresses that get waiting requests and alerts.
      x-permission: berth.notices.list
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Contacts'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    put:
      operationId: notices.setOperators
      summary: Replace the operators' addresses.
      x-permission: berth.notices.update
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Contacts'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Contacts'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/notices/preferences:
    get:
      operationId: notices.getPreferences
      summary: List the kinds of notice, and which of them the caller gets.
      x-permission: signedIn
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/NoticePreferenceList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    patch:
      operationId: notices.setPreferences
      summary: Turn kinds of notice on or off for the caller.
      x-permission: signedIn
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/PreferenceChange'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/NoticePreferenceList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/notices/test:
    post:
      operationId: notices.test
      summary: Send a test message at once, and report what the SMTP server said.
      x-permission: berth.notices.update
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/TestNotice'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/organizations:
    get:
      operationId: organizations.list
      summary: List organizations.
      x-permission: berth.tenants.get
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/OrganizationList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    post:
      operationId: organizations.create
      summary: Create an organization.
      x-permission: berth.tenants.update
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Organization'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Organization'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/organizations/{organization}/limits:
    patch:
      operationId: organizations.setLimits
      summary: Change the quota and budget that an organization's projects share.
      x-permission: berth.tenants.update
      parameters:
        - name: organization
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/SharedLimits'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Organization'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/organizations/{organization}/policy:
    get:
      operationId: organizations.getIamPolicy
      summary: Read an organization's role bindings.
      x-permission: berth.access.get
      parameters:
        - name: organization
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Policy'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    put:
      operationId: organizations.setIamPolicy
      summary: Replace an organization's role bindings.
      x-permission: berth.access.update
      parameters:
        - name: organization
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Policy'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Policy'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/outlook:
    get:
      operationId: capacity.outlook
      summary: Show each pool's free hosts, day by day.
      x-permission: compute.advice.calendarMode
      x-or-permission: [compute.reservations.list]
      parameters:
        - name: zone
          in: query
          schema: {type: string}
        - name: machineType
          in: query
          schema: {type: string}
        - name: days
          in: query
          schema: {type: integer}
        - name: project
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/OutlookList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/policy:
    get:
      operationId: iam.getIamPolicy
      summary: Read the installation's role bindings.
      x-permission: berth.access.get
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Policy'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    put:
      operationId: iam.setIamPolicy
      summary: Replace the installation's role bindings.
      x-permission: berth.access.update
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Policy'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Policy'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/pools:
    get:
      operationId: pools.list
      summary: List pools with their settings.
      x-permission: berth.fleet.get
      parameters:
        - name: zone
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/PoolList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/profile:
    put:
      operationId: profile.set
      summary: Choose the time zone of the caller's email and console.
      x-permission: signedIn
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Profile'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Profile'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects:
    get:
      operationId: projects.list
      summary: List the projects in which the caller holds a role.
      x-permission: signedIn
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/ProjectList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    post:
      operationId: projects.create
      summary: Create a project.
      x-permission: berth.tenants.update
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/NewProject'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Project'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}:
    delete:
      operationId: projects.delete
      summary: Delete a project that holds nothing.
      x-permission: berth.tenants.update
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    get:
      operationId: projects.get
      summary: Read a project, with its quota and policy.
      x-permission: resourcemanager.projects.get
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Project'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/bookings:
    get:
      operationId: bookings.listOwn
      summary: List a project's bookings, without their plans.
      x-permission: compute.reservations.list
      x-or-permission: [compute.futureReservations.list]
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/BookingList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/budget:
    get:
      operationId: budget.get
      summary: Show a project's GPU-hours charged and left, month by month.
      x-permission: compute.reservations.list
      x-or-permission: [compute.futureReservations.list]
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: query
          schema: {type: string}
        - name: months
          in: query
          schema: {type: integer}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/BudgetList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/calendarFeed:
    delete:
      operationId: calendarFeed.revoke
      summary: Revoke a project's calendar feed.
      x-permission: resourcemanager.projects.update
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    get:
      operationId: calendarFeed.get
      summary: Say when a project's calendar feed was created.
      x-permission: resourcemanager.projects.getIamPolicy
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/CalendarFeed'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    post:
      operationId: calendarFeed.create
      summary: Create or replace the feed, and show its path this once.
      x-permission: resourcemanager.projects.update
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/CalendarFeed'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/channel:
    delete:
      operationId: channel.remove
      summary: Remove a project's channel, with the notices that wait for it.
      x-permission: resourcemanager.projects.update
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    get:
      operationId: channel.get
      summary: Show the host of a project's channel, and what has not reached it.
      x-permission: resourcemanager.projects.getIamPolicy
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Channel'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    put:
      operationId: channel.set
      summary: Have a project's notices posted to a Slack or Teams channel.
      x-permission: resourcemanager.projects.update
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/NewChannel'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Channel'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/channel/test:
    post:
      operationId: channel.test
      summary: Post a test message at once, and report what the service said.
      x-permission: resourcemanager.projects.update
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/close:
    post:
      operationId: projects.close
      summary: End all that a project holds, and delete it. It needs the digest that its dry run gives.
      x-permission: berth.tenants.update
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Closing'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Closed'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/contacts:
    get:
      operationId: contacts.get
      summary: List the addresses that get a project's notices.
      x-permission: resourcemanager.projects.getIamPolicy
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Contacts'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    put:
      operationId: contacts.set
      summary: Replace a project's contacts.
      x-permission: resourcemanager.projects.update
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Contacts'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Contacts'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/lending:
    put:
      operationId: projects.setLending
      summary: Have a project's new reservations lend their idle hosts, or stop that.
      x-permission: berth.bookings.update
      x-or-permission: [compute.reservations.update]
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Lending'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Project'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/limits:
    patch:
      operationId: projects.setLimits
      summary: Change a project's quota and policy.
      x-permission: berth.tenants.update
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Limits'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Project'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/move:
    post:
      operationId: projects.move
      summary: Put a project in another organization.
      x-permission: berth.tenants.update
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ProjectMove'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Project'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/offers:
    get:
      operationId: offers.list
      summary: List the offers that a project has made or been made.
      x-permission: compute.futureReservations.list
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/OfferList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/policy:
    get:
      operationId: projects.getIamPolicy
      summary: Read a project's role bindings.
      x-permission: resourcemanager.projects.getIamPolicy
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Policy'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    put:
      operationId: projects.setIamPolicy
      summary: Replace a project's role bindings.
      x-permission: resourcemanager.projects.setIamPolicy
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Policy'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Policy'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/requests:
    get:
      operationId: requests.listOwn
      summary: List a project's requests, with their history and reasons.
      x-permission: compute.futureReservations.list
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: query
          schema: {type: string}
        - name: name
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/RequestList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/series:
    get:
      operationId: series.listOwn
      summary: List a project's series.
      x-permission: compute.futureReservations.list
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/SeriesList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/sharedReservations:
    get:
      operationId: bookings.listShared
      summary: List the reservations that other projects share with a project.
      x-permission: compute.reservations.list
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/SharedReservationList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/usage:
    get:
      operationId: usage.listOwn
      summary: Add up one project's hours.
      x-permission: compute.reservations.list
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: from
          in: query
          required: true
          schema: {type: string}
        - name: to
          in: query
          required: true
          schema: {type: string}
        - name: project
          in: query
          schema: {type: string}
        - name: zone
          in: query
          schema: {type: string}
        - name: by
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/UsageList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/alternatives:
    get:
      operationId: bookings.alternatives
      summary: Find what would be granted in place of a need that is refused.
      x-permission: compute.futureReservations.create
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: query
          schema: {type: string}
        - name: gpus
          in: query
          schema: {type: integer}
        - name: nodes
          in: query
          schema: {type: integer}
        - name: type
          in: query
          schema: {type: string}
        - name: duration
          in: query
          required: true
          schema: {type: string}
        - name: startTime
          in: query
          schema: {type: string}
        - name: latestStartTime
          in: query
          schema: {type: string}
        - name: waitlist
          in: query
          schema: {type: boolean}
        - name: dense
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/AlternativeList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/bookings:
    post:
      operationId: bookings.create
      summary: Book GPUs or nodes for a time. It files a request that is submitted, decided at once where it may be, and ends when it says.
      x-permission: compute.futureReservations.create
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Need'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Booked'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/bookings/{reservation}/end:
    post:
      operationId: bookings.end
      summary: Give back all that is left of a reservation.
      x-permission: berth.bookings.update
      x-or-permission: [compute.reservations.delete, compute.futureReservations.update]
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: reservation
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
        - name: If-Match
          in: header
          description: The ETag from a GET of the reservation or future reservation under /compute, a list of them, or *.
          schema: {type: string}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Ending'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Warnings'}}}
        "412":
          description: If-Match does not name the present ETag. Nothing has changed.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/bookings/{reservation}/extend:
    post:
      operationId: bookings.extend
      summary: Extend a reservation, named by itself or by its request. Its owner needs room, quota, budget and approval, and an operator only room.
      x-permission: berth.bookings.update
      x-or-permission: [compute.reservations.update, compute.futureReservations.update]
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: reservation
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
        - name: If-Match
          in: header
          description: The ETag from a GET of the reservation or future reservation under /compute, a list of them, or *.
          schema: {type: string}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Extension'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Effect'}}}
        "412":
          description: If-Match does not name the present ETag. Nothing has changed.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/bookings/{reservation}/give:
    post:
      operationId: bookings.give
      summary: Hand idle hosts to another project, for good or until a time. It is an offer, unless the caller is an operator or may book for that project too.
      x-permission: berth.bookings.update
      x-or-permission: [compute.reservations.delete, compute.futureReservations.update]
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: reservation
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
        - name: If-Match
          in: header
          description: The ETag from a GET of the reservation or future reservation under /compute, a list of them, or *.
          schema: {type: string}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Gift'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Handover'}}}
        "412":
          description: If-Match does not name the present ETag. Nothing has changed.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/bookings/{reservation}/hosts:
    get:
      operationId: bookings.hosts
      summary: List a reservation's hosts, by the names and ids that its holder knows.
      x-permission: compute.reservationSubBlocks.list
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: reservation
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/HostList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/bookings/{reservation}/keep:
    post:
      operationId: bookings.keep
      summary: Keep an idle reservation from being released as a no-show.
      x-permission: berth.bookings.update
      x-or-permission: [compute.reservations.update, compute.futureReservations.update]
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: reservation
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
        - name: If-Match
          in: header
          description: The ETag from a GET of the reservation or future reservation under /compute, a list of them, or *.
          schema: {type: string}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Keeping'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Effect'}}}
        "412":
          description: If-Match does not name the present ETag. Nothing has changed.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/bookings/{reservation}/lend:
    post:
      operationId: bookings.lend
      summary: Open a reservation's idle hosts to preemptible work, or take them back.
      x-permission: berth.bookings.update
      x-or-permission: [compute.reservations.update, compute.futureReservations.update]
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: reservation
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
        - name: If-Match
          in: header
          description: The ETag from a GET of the reservation or future reservation under /compute, a list of them, or *.
          schema: {type: string}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Lending'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Effect'}}}
        "412":
          description: If-Match does not name the present ETag. Nothing has changed.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/bookings/{reservation}/offer:
    delete:
      operationId: bookings.withdrawOffer
      summary: Take back an offer that has not been accepted.
      x-permission: berth.bookings.update
      x-or-permission: [compute.reservations.delete, compute.futureReservations.update]
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: reservation
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/bookings/{reservation}/pick:
    get:
      operationId: bookings.pick
      summary: Choose a reservation's best healthy, free sub-blocks for a job.
      x-permission: compute.reservationSubBlocks.list
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: reservation
          in: path
          required: true
          schema: {type: string}
        - name: count
          in: query
          required: true
          schema: {type: integer}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/PickList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/bookings/{reservation}/reportHost:
    post:
      operationId: bookings.reportHost
      summary: Report one of a running reservation's hosts as faulty, with or without an instance on it.
      x-permission: compute.reservationSubBlocks.reportFaulty
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: reservation
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/HostReport'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/bookings/{reservation}/shrink:
    post:
      operationId: bookings.shrink
      summary: Give back some of a reservation's hosts.
      x-permission: berth.bookings.update
      x-or-permission: [compute.reservations.resize, compute.futureReservations.update]
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: reservation
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
        - name: If-Match
          in: header
          description: The ETag from a GET of the reservation or future reservation under /compute, a list of them, or *.
          schema: {type: string}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Shrinking'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Effect'}}}
        "412":
          description: If-Match does not name the present ETag. Nothing has changed.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/offers/{from}/{name}/accept:
    post:
      operationId: offers.accept
      summary: Take over the hosts that another project offers, and pay for them.
      x-permission: compute.futureReservations.create
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: from
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Handover'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/offers/{from}/{name}/decline:
    post:
      operationId: offers.decline
      summary: Turn down an offer.
      x-permission: compute.futureReservations.create
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: from
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/requests/{name}/approve:
    post:
      operationId: requests.approve
      summary: Approve a request or its amendment.
      x-permission: berth.requests.decide
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
        - name: If-Match
          in: header
          description: The ETag from a GET of the reservation or future reservation under /compute, a list of them, or *.
          schema: {type: string}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Approval'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}
        "412":
          description: If-Match does not name the present ETag. Nothing has changed.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/requests/{name}/decline:
    post:
      operationId: requests.decline
      summary: Decline a request or its amendment.
      x-permission: berth.requests.decide
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
        - name: If-Match
          in: header
          description: The ETag from a GET of the reservation or future reservation under /compute, a list of them, or *.
          schema: {type: string}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Declination'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}
        "412":
          description: If-Match does not name the present ETag. Nothing has changed.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/requests/{name}/end:
    post:
      operationId: requests.end
      summary: Cancel a request that has not started, even a locked one.
      x-permission: berth.bookings.update
      x-or-permission: [compute.futureReservations.update]
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
        - name: If-Match
          in: header
          description: The ETag from a GET of the reservation or future reservation under /compute, a list of them, or *.
          schema: {type: string}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Ending'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Warnings'}}}
        "412":
          description: If-Match does not name the present ETag. Nothing has changed.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/requests/{name}/extend:
    post:
      operationId: requests.extend
      summary: Move the end of an approved request later.
      x-permission: berth.bookings.update
      x-or-permission: [compute.futureReservations.update]
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
        - name: If-Match
          in: header
          description: The ETag from a GET of the reservation or future reservation under /compute, a list of them, or *.
          schema: {type: string}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Extension'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Effect'}}}
        "412":
          description: If-Match does not name the present ETag. Nothing has changed.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/requests/{name}/withdraw:
    post:
      operationId: requests.withdraw
      summary: Take back an amendment or an extension that is in review.
      x-permission: compute.futureReservations.update
      x-or-permission: [compute.reservations.update]
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
        - name: If-Match
          in: header
          description: The ETag from a GET of the reservation or future reservation under /compute, a list of them, or *.
          schema: {type: string}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Request'}}}
        "412":
          description: If-Match does not name the present ETag. Nothing has changed.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/series:
    post:
      operationId: series.create
      summary: Ask for the same hosts on every date of a rule.
      x-permission: compute.futureReservations.create
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/NewSeries'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Series'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/series/{name}:
    delete:
      operationId: series.delete
      summary: Delete a series, with its dates that have not started.
      x-permission: compute.futureReservations.delete
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    get:
      operationId: series.get
      summary: Read a series, with what has become of each date.
      x-permission: compute.futureReservations.get
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: upcoming
          in: query
          schema: {type: integer}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Series'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/series/{name}/move:
    post:
      operationId: series.move
      summary: Give one date of a series another start.
      x-permission: compute.futureReservations.update
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/DateMove'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Series'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/projects/{project}/zones/{zone}/series/{name}/skip:
    post:
      operationId: series.skip
      summary: Leave one date of a series out.
      x-permission: compute.futureReservations.update
      parameters:
        - name: project
          in: path
          required: true
          schema: {type: string}
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/DateSkip'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Series'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/requests:
    get:
      operationId: requests.list
      summary: List every project's requests, with what approving each would do.
      x-permission: berth.requests.list
      parameters:
        - name: zone
          in: query
          schema: {type: string}
        - name: project
          in: query
          schema: {type: string}
        - name: name
          in: query
          schema: {type: string}
        - name: waiting
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/RequestList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/roles:
    get:
      operationId: roles.list
      summary: List predefined and custom roles.
      x-permission: berth.access.get
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/RoleList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/roles/{name}:
    delete:
      operationId: roles.delete
      summary: Delete a custom role that nobody holds.
      x-permission: berth.access.update
      parameters:
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    put:
      operationId: roles.put
      summary: Create or replace a custom role.
      x-permission: berth.access.update
      parameters:
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Role'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Role'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/sandbox/faults:
    delete:
      operationId: sandbox.clearFaults
      summary: Disarm every fault.
      x-permission: berth.sandbox.use
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    get:
      operationId: sandbox.listFaults
      summary: List the faults that are armed.
      x-permission: berth.sandbox.use
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/FaultList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    post:
      operationId: sandbox.inject
      summary: Make the next matching calls fail or take long.
      x-permission: berth.sandbox.use
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Fault'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Fault'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/sandbox/load:
    post:
      operationId: sandbox.load
      summary: Recreate reservations from gcloud's saved output, all of them or none.
      x-permission: berth.sandbox.use
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/SavedFiles'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Loaded'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/sandbox/proxy:
    get:
      operationId: sandbox.proxy
      summary: Read the certificate with which a sandbox stands in for Google's hosts.
      x-permission: signedIn
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Proxy'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/sandbox/requests:
    delete:
      operationId: sandbox.clearRequests
      summary: Empty the log of calls.
      x-permission: berth.sandbox.use
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    get:
      operationId: sandbox.listRequests
      summary: List the latest calls to Google's API, oldest first.
      x-permission: berth.sandbox.use
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/CallList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/sandbox/reset:
    post:
      operationId: sandbox.reset
      summary: Put a sandbox back as it started.
      x-permission: berth.sandbox.use
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/series:
    get:
      operationId: series.list
      summary: List every project's series.
      x-permission: berth.requests.list
      parameters:
        - name: zone
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/SeriesList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/services:
    delete:
      operationId: services.unregister
      summary: Make a managed service an ordinary principal.
      x-permission: berth.access.update
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
        - name: member
          in: query
          required: true
          schema: {type: string}
        - name: name
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    get:
      operationId: services.list
      summary: List managed services.
      x-permission: berth.access.get
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/ServiceList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    post:
      operationId: services.register
      summary: Register a principal as a managed service.
      x-permission: berth.access.update
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Service'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Service'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/status:
    get:
      operationId: status.list
      summary: List what the caller has and waits for, with what is wrong with it and how to run on it.
      x-permission: signedIn
      parameters:
        - name: zone
          in: query
          schema: {type: string}
        - name: project
          in: query
          schema: {type: string}
        - name: name
          in: query
          schema: {type: string}
        - name: all
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/HoldingList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/tokens:
    get:
      operationId: tokens.list
      summary: List tokens, without their secrets.
      x-permission: berth.access.get
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/TokenList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    post:
      operationId: tokens.create
      summary: Issue a token.
      x-permission: berth.access.update
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/NewToken'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Token'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/tokens/{name}:
    delete:
      operationId: tokens.revoke
      summary: Revoke a token.
      x-permission: berth.access.update
      parameters:
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/usage:
    get:
      operationId: usage.list
      summary: Add up reserved, delivered, used and idle hours.
      x-permission: berth.usage.list
      parameters:
        - name: from
          in: query
          required: true
          schema: {type: string}
        - name: to
          in: query
          required: true
          schema: {type: string}
        - name: project
          in: query
          schema: {type: string}
        - name: zone
          in: query
          schema: {type: string}
        - name: by
          in: query
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/UsageList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/webhooks:
    get:
      operationId: webhooks.list
      summary: List webhooks, without their secrets.
      x-permission: berth.webhooks.list
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/WebhookList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
    post:
      operationId: webhooks.create
      summary: Create a webhook, and show its secret this once.
      x-permission: berth.webhooks.update
      parameters:
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/webhooks/{name}:
    delete:
      operationId: webhooks.delete
      summary: Delete a webhook, with the messages that wait for it.
      x-permission: berth.webhooks.update
      parameters:
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/webhooks/{name}/deliveries:
    get:
      operationId: webhooks.deliveries
      summary: List up to 1,000 messages that have not arrived.
      x-permission: berth.webhooks.list
      parameters:
        - name: name
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/DeliveryList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/webhooks/{name}/enable:
    post:
      operationId: webhooks.enable
      summary: Resume a disabled or throttled webhook.
      x-permission: berth.webhooks.update
      parameters:
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/webhooks/{name}/rotate:
    post:
      operationId: webhooks.rotate
      summary: Replace the secret, and show it once.
      x-permission: berth.webhooks.update
      parameters:
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/SecretRotation'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Webhook'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/whoami:
    get:
      operationId: whoami
      summary: Show whom the token stands for.
      x-permission: signedIn
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Identity'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/census:
    post:
      operationId: census.report
      summary: Take what a connected cluster now has, from its own sync. It removes no host, and writes only on change.
      x-permission: berth.usage.report
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Census'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Adoption'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/closures/drop:
    post:
      operationId: closures.drop
      summary: Have the sync end a reservation that Berth does not know of. The scheduler then stops its work.
      x-permission: berth.fleet.update
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/ClosureDrop'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Warnings'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/closures/lift:
    post:
      operationId: closures.lift
      summary: Open hosts again for the dates of one drain.
      x-permission: berth.fleet.update
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/DrainLift'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Impact'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/drain:
    post:
      operationId: hosts.drain
      summary: Stop handing hosts out, and leave them with their holders; or close them between two times.
      x-permission: berth.fleet.update
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Drain'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Impact'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/enforcement:
    post:
      operationId: enforcement.report
      summary: Take a sync's word on which reservations its scheduler holds. It writes only on change.
      x-permission: berth.usage.report
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/EnforcementReport'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/fail:
    post:
      operationId: health.fail
      summary: Mark hosts or interconnects as failed, at once.
      x-permission: berth.health.update
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/HealthChange'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/HealthOutcome'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/health:
    post:
      operationId: health.report
      summary: Take a batch of reports from monitoring. It writes only on change.
      x-permission: berth.health.report
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/HealthFeed'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/FeedOutcome'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/maintenance:
    post:
      operationId: maintenance.schedule
      summary: Schedule maintenance, and show the bookings it touches.
      x-permission: berth.maintenance.update
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/MaintenancePlan'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Maintenance'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/maintenance/{name}:
    delete:
      operationId: maintenance.cancel
      summary: Cancel maintenance, or end it early.
      x-permission: berth.maintenance.update
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/pools/{name}:
    patch:
      operationId: pools.update
      summary: Change a pool's settings.
      x-permission: berth.fleet.update
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/PoolSettings'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Pool'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/repair:
    post:
      operationId: health.repair
      summary: Mark hosts or interconnects as healthy.
      x-permission: berth.health.update
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/HealthChange'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/HealthOutcome'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/resume:
    post:
      operationId: hosts.resume
      summary: Return drained or retired hosts to service.
      x-permission: berth.fleet.update
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Hosts'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Impact'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/retire:
    post:
      operationId: hosts.retire
      summary: Take hosts out of use, and from their holders.
      x-permission: berth.fleet.update
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Hosts'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Impact'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/roster:
    get:
      operationId: roster.get
      summary: Read all that a scheduler needs to enforce a zone's bookings.
      x-permission: berth.bookings.list
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: planned
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Schedule'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/syncs/{name}:
    delete:
      operationId: syncs.forget
      summary: Forget a sync, with all that it reported.
      x-permission: berth.fleet.update
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: name
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/Empty'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/use:
    post:
      operationId: usage.report
      summary: Take a scheduler's word on which hosts run jobs. It writes only on change.
      x-permission: berth.usage.report
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/UseReport'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/UseOutcome'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/windows:
    get:
      operationId: capacity.find
      summary: Find the earliest windows that can be booked.
      x-permission: compute.advice.calendarMode
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: machineType
          in: query
          required: true
          schema: {type: string}
        - name: count
          in: query
          required: true
          schema: {type: integer}
        - name: duration
          in: query
          required: true
          schema: {type: string}
        - name: dense
          in: query
          schema: {type: boolean}
        - name: notBefore
          in: query
          schema: {type: string}
        - name: project
          in: query
          schema: {type: string}
        - name: limit
          in: query
          schema: {type: integer}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/WindowList'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
  /berth/v1/zones/{zone}/work:
    post:
      operationId: work.report
      summary: Take the jobs and pods on every host, and answer which to warn or remove. It writes only on change.
      x-permission: berth.usage.report
      parameters:
        - name: zone
          in: path
          required: true
          schema: {type: string}
        - name: dryRun
          in: query
          schema: {type: boolean}
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/WorkReport'}}}
      responses:
        "200":
          description: Done.
          content: {application/json: {schema: {$ref: '#/components/schemas/WorkOutcome'}}}
        default:
          description: Refused.
          content: {application/json: {schema: {$ref: '#/components/schemas/ErrorBody'}}}
components:
  securitySchemes:
    token:
      scheme: bearer
      type: http
  schemas:
    Account:
      type: object
      required: [name]
      properties:
        groups:
          type: array
          items:
            type: string
        name:
          type: string
        users:
          type: array
          items:
            type: string
    AccountRepair:
      type: object
      required: [zone, project, problem, action, from]
      properties:
        account:
          type: string
        action:
          type: string
          enum: [CLOSED, CORRECTED, ACCEPTED]
        from:
          type: string
        problem:
          type: string
        project:
          type: string
        reservation:
          type: string
        zone:
          type: string
    Adoption:
      type: object
      required: [zone, changed]
      properties:
        changed:
          type: boolean
        hosts:
          type: object
          additionalProperties:
            type: string
        joined:
          type: integer
        left:
          type: integer
        pools:
          type: array
          items:
            $ref: '#/components/schemas/Pool'
        projects:
          type: object
          additionalProperties:
            type: string
        token:
          type: string
        warnings:
          type: array
          items:
            type: string
        zone:
          type: string
    Alert:
      type: object
      required: [zone, subBlock, state, since, source, subject]
      properties:
        host:
          type: string
        reason:
          type: string
        reservation:
          type: string
        since:
          type: string
        source:
          type: string
          enum: [operator, feed, tenant, sync, clock]
        state:
          type: string
          enum: [HELD, FLAPPING, SETTLING, RECOVERING, FAILED, OCCUPIED, UNENFORCED, STALLED, CLOSED]
        subBlock:
          type: string
        subject:
          type: string
        zone:
          type: string
    AlertList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Alert'
        nextPageToken:
          type: string
    Alternative:
      type: object
      required: [change, need]
      properties:
        change:
          type: string
          enum: [LATER, FEWER, OTHER_TYPE, SHORTER, WAITLIST]
        need:
          $ref: '#/components/schemas/Need'
    AlternativeList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Alternative'
        nextPageToken:
          type: string
    Approval:
      type: object
      properties:
        loosenDense:
          type: boolean
    Assignment:
      type: object
      required: [project, name, started, startTime, machineType, count, gpus, cpus, memoryMb, parts]
      properties:
        clearAfter:
          type: string
        consumers:
          type: array
          items:
            type: string
        count:
          type: integer
        cpus:
          type: integer
        endNotice:
          type: string
        endTime:
          type: string
        gpus:
          type: integer
        id:
          type: string
        leadTime:
          type: string
        lendNotice:
          type: string
        machineType:
          type: string
        memoryMb:
          type: integer
        name:
          type: string
        parts:
          type: array
          items:
            $ref: '#/components/schemas/AssignmentPart'
        pool:
          type: string
        project:
          type: string
        slicesPerHost:
          type: integer
        startTime:
          type: string
        started:
          type: boolean
        version:
          type: string
    AssignmentPart:
      type: object
      required: [hosts]
      properties:
        block:
          type: string
        hosts:
          type: string
        slices:
          type: object
          additionalProperties:
            type: integer
        subBlock:
          type: string
    AuditChange:
      type: object
      required: [scope, kind, key]
      properties:
        after:
          type: object
        before:
          type: object
        key:
          type: string
        kind:
          type: string
        scope:
          type: string
    AuditEvent:
      type: object
      required: [id, time, actor, method, outcome]
      properties:
        actor:
          type: string
        changes:
          type: array
          items:
            $ref: '#/components/schemas/AuditChange'
        id:
          type: string
        method:
          type: string
        omittedChanges:
          type: integer
        outcome:
          type: string
          enum: [DONE, REFUSED]
        project:
          type: string
        reason:
          type: string
        refusal:
          type: string
        target:
          type: string
        time:
          type: string
    AuditEventList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/AuditEvent'
        nextPageToken:
          type: string
    Binding:
      type: object
      required: [role, members]
      properties:
        members:
          type: array
          items:
            type: string
        role:
          type: string
    Booked:
      type: object
      required: [""]
      properties:
        "":
          $ref: '#/components/schemas/Holding'
        cost:
          type: number
        warnings:
          type: array
          items:
            type: string
    Booking:
      type: object
      required: [project, zone, name, kind, machineType, count, stage, dense, startTime, plan]
      properties:
        bookedBy:
          type: string
        count:
          type: integer
        delivery:
          type: string
          enum: [DELIVERED, OCCUPIED, UNENFORCED]
        deliveryCause:
          type: string
        dense:
          type: boolean
        endTime:
          type: string
        heldUntil:
          type: string
        kind:
          type: string
          enum: [reservation, instance]
        lendNotice:
          type: string
        lentGpus:
          type: integer
        loosened:
          type: boolean
        machineType:
          type: string
        name:
          type: string
        plan:
          type: array
          items:
            $ref: '#/components/schemas/Share'
        project:
          type: string
        releaseTime:
          type: string
        risk:
          type: string
        short:
          type: integer
        slicesPerHost:
          type: integer
        stage:
          type: string
          enum: [planned, named, started]
        startTime:
          type: string
        touched:
          type: integer
        zone:
          type: string
    BookingList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Booking'
        nextPageToken:
          type: string
    Budget:
      type: object
      required: [project, zone, month, chargedGpuHours]
      properties:
        budgetGpuHours:
          type: integer
        chargedGpuHours:
          type: number
        leftGpuHours:
          type: number
        low:
          type: boolean
        month:
          type: string
        organizationLeftGpuHours:
          type: number
        project:
          type: string
        zone:
          type: string
    BudgetList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Budget'
        nextPageToken:
          type: string
    CalendarFeed:
      type: object
      required: [createTime]
      properties:
        createTime:
          type: string
        path:
          type: string
    Call:
      type: object
      required: [time, verb, path, status, response]
      properties:
        method:
          type: string
        path:
          type: string
        query:
          type: string
        request:
          type: object
        response:
          type: object
        status:
          type: integer
        time:
          type: string
        verb:
          type: string
    CallList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Call'
        nextPageToken:
          type: string
    Census:
      type: object
      required: [scheduler, clusterId]
      properties:
        accounts:
          type: array
          items:
            $ref: '#/components/schemas/Account'
        clusterId:
          type: string
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/CensusNodes'
        partitions:
          type: object
          additionalProperties:
            type: array
            items:
              type: string
        scheduler:
          type: string
        slices:
          type: boolean
    CensusNodes:
      type: object
      required: [hosts, hardware]
      properties:
        block:
          type: string
        hardware:
          $ref: '#/components/schemas/Hardware'
        hosts:
          type: string
        partition:
          type: string
        subBlock:
          type: string
    Channel:
      type: object
      required: [service, host, waiting, givenUp]
      properties:
        failure:
          type: string
        givenUp:
          type: integer
        host:
          type: string
        nextTime:
          type: string
        service:
          type: string
          enum: [slack, teams]
        waiting:
          type: integer
    CheckResult:
      type: object
      required: [breaches]
      properties:
        breaches:
          type: array
          items:
            type: string
    Clock:
      type: object
      required: [time, sandbox, stopped]
      properties:
        sandbox:
          type: boolean
        stopped:
          type: boolean
        time:
          type: string
    ClockMove:
      type: object
      properties:
        advance:
          type: string
        time:
          type: string
    Closed:
      type: object
      required: [resources, digest]
      properties:
        digest:
          type: string
        resources:
          type: array
          items:
            type: string
        warnings:
          type: array
          items:
            type: string
    ClosedWindow:
      type: object
      required: [startTime]
      properties:
        endTime:
          type: string
        startTime:
          type: string
    Closing:
      type: object
      properties:
        digest:
          type: string
    Closure:
      type: object
      required: [zone, kind, source, hosts, startTime]
      properties:
        endTime:
          type: string
        hosts:
          type: string
        kind:
          type: string
          enum: [RESERVED, MAINTENANCE, RESTRICTED, UNFIT, UNKNOWN, REFUSED, PAUSED, DRAINED]
        laterWindows:
          type: integer
        name:
          type: string
        openTo:
          type: array
          items:
            type: string
        reason:
          type: string
        source:
          type: string
        startTime:
          type: string
        zone:
          type: string
    ClosureDrop:
      type: object
      required: [name]
      properties:
        name:
          type: string
    ClosureList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Closure'
        nextPageToken:
          type: string
    Connection:
      type: object
      required: [zone, scheduler, clusterId]
      properties:
        accounts:
          type: object
          additionalProperties:
            type: string
        clusterId:
          type: string
        scheduler:
          type: string
        zone:
          type: string
    ConnectionList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Connection'
        nextPageToken:
          type: string
    Contacts:
      type: object
      required: [addresses]
      properties:
        addresses:
          type: array
          items:
            type: string
        sending:
          type: boolean
    DateMove:
      type: object
      required: [date, startTime]
      properties:
        date:
          type: string
        startTime:
          type: string
    DateSkip:
      type: object
      required: [date]
      properties:
        date:
          type: string
    Declination:
      type: object
      properties:
        reason:
          type: string
    Delivery:
      type: object
      required: [id, createTime, attempts, event]
      properties:
        attempts:
          type: integer
        createTime:
          type: string
        event:
          $ref: '#/components/schemas/Event'
        failure:
          type: string
        id:
          type: string
        nextTime:
          type: string
    DeliveryList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Delivery'
        nextPageToken:
          type: string
    Demand:
      type: object
      required: [reservation, hosts]
      properties:
        hosts:
          type: integer
        named:
          type: string
        reservation:
          type: string
    Drain:
      type: object
      required: [hosts]
      properties:
        endTime:
          type: string
        hosts:
          type: array
          items:
            type: string
        reason:
          type: string
        startTime:
          type: string
    DrainLift:
      type: object
      required: [hosts, startTime]
      properties:
        hosts:
          type: array
          items:
            type: string
        startTime:
          type: string
    DryRun:
      type: object
      properties:
        hits:
          type: array
          items:
            $ref: '#/components/schemas/Hit'
        quote:
          $ref: '#/components/schemas/Quote'
    Effect:
      type: object
      required: [booking, moves]
      properties:
        booking:
          $ref: '#/components/schemas/Booking'
        cost:
          type: number
        moves:
          type: array
          items:
            $ref: '#/components/schemas/Move'
        syncInterval:
          type: string
        waitingRequest:
          type: string
        warnings:
          type: array
          items:
            type: string
    Empty:
      type: object
    Ending:
      type: object
      properties:
        reason:
          type: string
    Enforcement:
      type: object
      required: [reservation, version]
      properties:
        blocked:
          type: string
        failure:
          type: string
        reservation:
          type: string
        version:
          type: string
    EnforcementReport:
      type: object
      required: [scheduler]
      properties:
        failure:
          type: string
        interval:
          type: string
        orders:
          type: array
          items:
            $ref: '#/components/schemas/OrderOutcome'
        refused:
          type: object
          additionalProperties:
            type: string
        reservations:
          type: array
          items:
            $ref: '#/components/schemas/Enforcement'
        scheduler:
          type: string
    ErrorBody:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message, errors]
          properties:
            code:
              type: integer
            details:
              type: array
              items:
                $ref: '#/components/schemas/ErrorDetail'
            errors:
              type: array
              items:
                $ref: '#/components/schemas/ErrorItem'
            message:
              type: string
    ErrorDetail:
      type: object
      required: ['@type', reason, domain]
      properties:
        '@type':
          type: string
        domain:
          type: string
        metadata:
          type: object
          additionalProperties:
            type: string
        reason:
          type: string
    ErrorItem:
      type: object
      required: [message, domain, reason]
      properties:
        domain:
          type: string
        message:
          type: string
        reason:
          type: string
    Event:
      type: object
      required: [type, timestamp, data]
      properties:
        data:
          $ref: '#/components/schemas/EventData'
        timestamp:
          type: string
        type:
          type: string
    EventData:
      type: object
      required: [zone, count]
      properties:
        alert:
          type: string
          enum: [FAILED, HELD, FLAPPING, UNENFORCED]
        budgetGpuHours:
          type: number
        count:
          type: integer
        delivery:
          type: string
          enum: [OCCUPIED, UNENFORCED]
        endTime:
          type: string
        extends:
          type: string
        fromWaitlist:
          type: boolean
        id:
          type: string
        idleSince:
          type: string
        leftGpuHours:
          type: number
        machineType:
          type: string
        month:
          type: string
        name:
          type: string
        project:
          type: string
        reason:
          type: string
        removeTime:
          type: string
        series:
          type: string
        short:
          type: integer
        startTime:
          type: string
        user:
          type: string
        zone:
          type: string
    Extension:
      type: object
      properties:
        by:
          type: string
        endTime:
          type: string
    Fault:
      type: object
      properties:
        after:
          type: boolean
        count:
          type: integer
        delay:
          type: string
        id:
          type: string
        message:
          type: string
        method:
          type: string
        operationError:
          type: string
          enum: [ZONE_RESOURCE_POOL_EXHAUSTED, QUOTA_EXCEEDED, CONDITION_NOT_MET]
        path:
          type: string
        polls:
          type: integer
        reason:
          type: string
        status:
          type: integer
    FaultList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Fault'
        nextPageToken:
          type: string
    FeedOutcome:
      type: object
      required: [changed, held, flapping]
      properties:
        changed:
          type: integer
        flapping:
          type: integer
        held:
          type: integer
    FleetChange:
      type: object
      required: [added, moved, removed, unchanged, unlisted, changes, harm]
      properties:
        added:
          type: integer
        changes:
          type: array
          items:
            $ref: '#/components/schemas/HostChange'
        harm:
          $ref: '#/components/schemas/Impact'
        machineTypes:
          type: array
          items:
            $ref: '#/components/schemas/MachineType'
        moved:
          type: integer
        removed:
          type: integer
        unchanged:
          type: integer
        unlisted:
          type: integer
    Gift:
      type: object
      required: [to]
      properties:
        count:
          type: integer
        from:
          type: string
        reason:
          type: string
        to:
          type: string
        until:
          type: string
    Group:
      type: object
      required: [hosts, zone]
      properties:
        block:
          type: string
        blockUnnamed:
          type: boolean
        cluster:
          type: string
        hardware:
          $ref: '#/components/schemas/Hardware'
        hosts:
          type: string
        line:
          type: integer
        machineType:
          type: string
        subBlock:
          type: string
        zone:
          type: string
    Handover:
      type: object
      properties:
        back:
          $ref: '#/components/schemas/Holding'
        offer:
          $ref: '#/components/schemas/Offer'
        received:
          $ref: '#/components/schemas/Holding'
        warnings:
          type: array
          items:
            type: string
    Hardware:
      type: object
      required: [gpus]
      properties:
        cpus:
          type: integer
        gpu:
          type: string
        gpus:
          type: integer
        memoryMb:
          type: integer
        name:
          type: string
    HealthChange:
      type: object
      properties:
        hosts:
          type: array
          items:
            type: string
        reason:
          type: string
        subBlocks:
          type: array
          items:
            type: string
    HealthFeed:
      type: object
      required: [reports]
      properties:
        reports:
          type: array
          items:
            $ref: '#/components/schemas/HealthReport'
    HealthOutcome:
      type: object
      required: [mended, atRisk]
      properties:
        atRisk:
          type: array
          items:
            $ref: '#/components/schemas/Booking'
        mended:
          type: array
          items:
            $ref: '#/components/schemas/Booking'
    HealthReport:
      type: object
      required: [health]
      properties:
        health:
          type: string
          enum: [HEALTHY, DEGRADED]
        host:
          type: string
        reason:
          type: string
        subBlock:
          type: string
    Hit:
      type: object
      required: [kind, zone, name, effect]
      properties:
        effect:
          type: string
        kind:
          type: string
          enum: [instance, job, booking]
        name:
          type: string
        user:
          type: string
        zone:
          type: string
    Holding:
      type: object
      required: [name, project, zone, state, size, gpus, machineType, startTime]
      properties:
        bookedBy:
          type: string
        endTime:
          type: string
        gpus:
          type: integer
        machineType:
          type: string
        name:
          type: string
        notes:
          type: array
          items:
            type: string
        own:
          type: boolean
        project:
          type: string
        run:
          $ref: '#/components/schemas/HowToRun'
        size:
          type: string
        startTime:
          type: string
        state:
          type: string
          enum: [OFFERED, DRAFT, IN_REVIEW, WAITLISTED, BOOKED, STARTING, READY, NOT_DELIVERED, DECLINED, ENDED]
        zone:
          type: string
    HoldingList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Holding'
        nextPageToken:
          type: string
    Host:
      type: object
      required: [name, zone, cluster, block, subBlock, machineType, health, interconnect]
      properties:
        block:
          type: string
        borrowed:
          type: boolean
        busy:
          type: boolean
        cluster:
          type: string
        health:
          type: string
          enum: [HEALTHY, DEGRADED]
        instance:
          type: string
        interconnect:
          type: string
          enum: [HEALTHY, DEGRADED]
        machineType:
          type: string
        maintenance:
          type: string
          enum: [PENDING, ONGOING]
        name:
          type: string
        project:
          type: string
        reservation:
          type: string
        slices:
          type: array
          items:
            $ref: '#/components/schemas/HostSlices'
        standing:
          type: string
          enum: [DRAINED, RETIRED]
        subBlock:
          type: string
        turnaround:
          type: boolean
        zone:
          type: string
    HostChange:
      type: object
      required: [change, zone, hosts]
      properties:
        change:
          type: string
          enum: [ADDED, MOVED, REMOVED, UNLISTED]
        from:
          type: string
        hosts:
          type: string
        to:
          type: string
        zone:
          type: string
    HostList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Host'
        nextPageToken:
          type: string
    HostReport:
      type: object
      required: [host]
      properties:
        host:
          type: string
        reason:
          type: string
    HostSlices:
      type: object
      required: [project, name, machineType, count, gpus]
      properties:
        count:
          type: integer
        gpus:
          type: integer
        machineType:
          type: string
        name:
          type: string
        project:
          type: string
    Hosts:
      type: object
      required: [hosts]
      properties:
        hosts:
          type: array
          items:
            type: string
    HowToRun:
      type: object
      properties:
        kubernetes:
          $ref: '#/components/schemas/Pod'
        slurm:
          $ref: '#/components/schemas/SlurmJob'
    Identity:
      type: object
      required: [member]
      properties:
        groups:
          type: array
          items:
            type: string
        member:
          type: string
        timeZone:
          type: string
    Impact:
      type: object
      properties:
        mended:
          type: array
          items:
            $ref: '#/components/schemas/Booking'
        short:
          type: array
          items:
            $ref: '#/components/schemas/Booking'
        spread:
          type: array
          items:
            $ref: '#/components/schemas/Booking'
        stopped:
          type: array
          items:
            type: string
    Import:
      type: object
      required: [groups]
      properties:
        groups:
          type: array
          items:
            $ref: '#/components/schemas/Group'
        machineType:
          type: string
        remove:
          type: boolean
        skipped:
          type: array
          items:
            type: string
        within:
          type: string
    Imported:
      type: object
      required: [added, unchanged]
      properties:
        added:
          type: integer
        unchanged:
          type: integer
    Keeping:
      type: object
      properties:
        for:
          type: string
    Lending:
      type: object
      properties:
        notice:
          type: string
        stop:
          type: boolean
    Limits:
      type: object
      properties:
        autoApproveHosts:
          type: integer
        hosts:
          type: object
          additionalProperties:
            type: integer
        hostsPerPerson:
          type: integer
        lendNotice:
          type: string
        longestBooking:
          type: string
        monthlyGpuHours:
          type: integer
        reviewAboveHosts:
          type: integer
    Loaded:
      type: object
      required: [reservations]
      properties:
        notices:
          type: array
          items:
            type: string
        reservations:
          type: array
          items:
            type: string
    MachineType:
      type: object
      required: [name, cpus, memoryGb, '-', '-']
      properties:
        '-':
          type: boolean
        arm:
          type: boolean
        attachableGpus:
          type: object
          additionalProperties:
            type: array
            items:
              type: integer
        attachableSsds:
          type: integer
        cpus:
          type: integer
        gpu:
          type: string
        gpus:
          type: integer
        keepsFailedHosts:
          type: boolean
        localSsdGb:
          type: integer
        localSsds:
          type: integer
        memoryGb:
          type: number
        name:
          type: string
    MachineTypes:
      type: object
      required: [machineTypes]
      properties:
        machineTypes:
          type: array
          items:
            $ref: '#/components/schemas/MachineType'
    Maintenance:
      type: object
      required: [id, zone, status, type, startTime, endTime, hosts, pendingHosts, ongoingHosts, touches]
      properties:
        endTime:
          type: string
        hosts:
          type: string
        id:
          type: string
        interconnects:
          type: array
          items:
            type: string
        ongoingHosts:
          type: integer
        pendingHosts:
          type: integer
        reasons:
          type: array
          items:
            type: string
        startTime:
          type: string
        status:
          type: string
          enum: [PENDING, ONGOING]
        touches:
          type: array
          items:
            $ref: '#/components/schemas/Booking'
        type:
          type: string
        zone:
          type: string
    MaintenanceList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Maintenance'
        nextPageToken:
          type: string
    MaintenancePlan:
      type: object
      required: [startTime, endTime]
      properties:
        block:
          type: string
        endTime:
          type: string
        hosts:
          type: array
          items:
            type: string
        reasons:
          type: array
          items:
            type: string
        startTime:
          type: string
        subBlock:
          type: string
        type:
          type: string
          enum: [SCHEDULED, UNSCHEDULED]
    Move:
      type: object
      required: [project, name, from, to]
      properties:
        from:
          type: array
          items:
            $ref: '#/components/schemas/Share'
        name:
          type: string
        project:
          type: string
        to:
          type: array
          items:
            $ref: '#/components/schemas/Share'
    Need:
      type: object
      required: [duration]
      properties:
        dense:
          type: boolean
        duration:
          type: string
        gpus:
          type: integer
        latestStartTime:
          type: string
        name:
          type: string
        nodes:
          type: integer
        startTime:
          type: string
        type:
          type: string
        waitlist:
          type: boolean
    NewChannel:
      type: object
      required: [url]
      properties:
        service:
          type: string
          enum: [slack, teams]
        url:
          type: string
    NewConnection:
      type: object
      required: [census]
      properties:
        census:
          $ref: '#/components/schemas/Census'
        cluster:
          type: string
        hasTokenFor:
          type: array
          items:
            type: string
        issueToken:
          type: boolean
        zone:
          type: string
    NewProject:
      type: object
      required: [projectId]
      properties:
        organization:
          type: string
        projectId:
          type: string
    NewSeries:
      type: object
      required: [name, machineType, count, startTime, duration, rrule]
      properties:
        calendar:
          type: boolean
        count:
          type: integer
        dense:
          type: boolean
        description:
          type: string
        duration:
          type: string
        machineType:
          type: string
        name:
          type: string
        rrule:
          type: string
        specificReservationRequired:
          type: boolean
        startTime:
          type: string
        timeZone:
          type: string
        waitlist:
          type: boolean
    NewToken:
      type: object
      required: [member]
      properties:
        description:
          type: string
        lifetime:
          type: string
        member:
          type: string
    NodeGroup:
      type: object
      required: [hosts]
      properties:
        gpus:
          type: integer
        hosts:
          type: string
        timeLimit:
          type: string
    NoticeDelivery:
      type: object
      required: [id, address, kind, subject, createTime, attempts]
      properties:
        address:
          type: string
        attempts:
          type: integer
        createTime:
          type: string
        failure:
          type: string
        id:
          type: string
        kind:
          type: string
        nextTime:
          type: string
        subject:
          type: string
    NoticeDeliveryList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/NoticeDelivery'
        nextPageToken:
          type: string
    NoticePreference:
      type: object
      required: [kind, enabled, audience, description]
      properties:
        audience:
          type: string
          enum: [TEAMS, OPERATORS]
        description:
          type: string
        enabled:
          type: boolean
        kind:
          type: string
    NoticePreferenceList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/NoticePreference'
        nextPageToken:
          type: string
    Offer:
      type: object
      required: [zone, from, to, machineType, count, startTime]
      properties:
        count:
          type: integer
        endTime:
          type: string
        from:
          type: string
        machineType:
          type: string
        reason:
          type: string
        startTime:
          type: string
        to:
          type: string
        zone:
          type: string
    OfferList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Offer'
        nextPageToken:
          type: string
    Order:
      type: object
      required: [action, id, hosts, reservation, removeTime]
      properties:
        action:
          type: string
          enum: [WARN, REMOVE]
        hosts:
          type: string
        id:
          type: string
        removeTime:
          type: string
        reservation:
          type: string
        run:
          type: string
        user:
          type: string
    OrderOutcome:
      type: object
      required: [id]
      properties:
        failure:
          type: string
        id:
          type: string
        run:
          type: string
    Organization:
      type: object
      required: [name]
      properties:
        limits:
          $ref: '#/components/schemas/SharedLimits'
        name:
          type: string
        number:
          type: string
    OrganizationList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Organization'
        nextPageToken:
          type: string
    Outage:
      type: object
      required: [id, ongoing, startTime, endTime, hosts]
      properties:
        endTime:
          type: string
        hosts:
          type: string
        id:
          type: string
        ongoing:
          type: boolean
        startTime:
          type: string
    Outlook:
      type: object
      required: [zone, machineType, hosts, firstDay, free]
      properties:
        firstDay:
          type: string
        free:
          type: array
          items:
            type: integer
        gpu:
          type: string
        hosts:
          type: integer
        machineType:
          type: string
        pricePerGpuHour:
          type: number
        slices:
          type: array
          items:
            $ref: '#/components/schemas/SliceOutlook'
        zone:
          type: string
    OutlookList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Outlook'
        nextPageToken:
          type: string
    Pick:
      type: object
      required: [subBlock, count, free, reservation]
      properties:
        count:
          type: integer
        free:
          type: integer
        reservation:
          type: string
        subBlock:
          type: string
    PickList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Pick'
        nextPageToken:
          type: string
    Pod:
      type: object
      required: [namespace, tolerations]
      properties:
        gpuResource:
          type: string
        gpus:
          type: integer
        namespace:
          type: string
        nodeSelector:
          type: object
          additionalProperties:
            type: string
        shareResource:
          type: string
        tolerations:
          type: array
          items:
            $ref: '#/components/schemas/Toleration'
    Policy:
      type: object
      properties:
        bindings:
          type: array
          items:
            $ref: '#/components/schemas/Binding'
        etag:
          type: string
    Pool:
      type: object
      required: [zone, machineType, hosts, failed, forSale, settings]
      properties:
        advice:
          $ref: '#/components/schemas/SpareAdvice'
        failed:
          type: integer
        forSale:
          type: integer
        hosts:
          type: integer
        leadTimeAuto:
          type: boolean
        machineType:
          type: string
        settings:
          $ref: '#/components/schemas/PoolSettings'
        sliceTypes:
          type: array
          items:
            type: string
        zone:
          type: string
    PoolDemand:
      type: object
      required: [zone, machineType, hosts, asks, askedGpuHours, grantedGpuHours, refusedGpuHours, barredGpuHours, waitingGpuHours, medianWait, p90Wait, longestWait, poolGpuHours, bookedGpuHours, usedGpuHours, batchGpuHours, replayedGpuHours]
      properties:
        addedHosts:
          type: integer
        askedGpuHours:
          type: number
        asks:
          type: integer
        barredGpuHours:
          type: number
        batchGpuHours:
          type: number
        bookedGpuHours:
          type: number
        gainedGpuHours:
          type: number
        grantedGpuHours:
          type: number
        hosts:
          type: integer
        longestWait:
          type: string
        machineType:
          type: string
        medianWait:
          type: string
        p90Wait:
          type: string
        poolGpuHours:
          type: number
        refusedGpuHours:
          type: number
        replayedGpuHours:
          type: number
        usedGpuHours:
          type: number
        waitingGpuHours:
          type: number
        zone:
          type: string
    PoolDemandList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/PoolDemand'
        nextPageToken:
          type: string
    PoolList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Pool'
        nextPageToken:
          type: string
    PoolSettings:
      type: object
      properties:
        bookablePercent:
          type: integer
        clearAfter:
          type: string
        endNotice:
          type: string
        failureCapPercent:
          type: integer
        healWithin:
          type: string
          enum: [rack, block]
        horizon:
          type: string
        idleNotice:
          type: string
        lateCancel:
          type: string
        leadTime:
          type: string
        longestBooking:
          type: string
        pricePerGpuHour:
          type: number
        projects:
          type: array
          items:
            type: string
        releaseIdle:
          type: string
        settleTime:
          type: string
        slices:
          type: boolean
        sparesPerBlock:
          type: integer
        sparesPerPool:
          type: integer
        sparesPerSubBlock:
          type: integer
        turnaround:
          type: string
    PreferenceChange:
      type: object
      properties:
        "off":
          type: array
          items:
            type: string
        "on":
          type: array
          items:
            type: string
    Profile:
      type: object
      required: [timeZone]
      properties:
        timeZone:
          type: string
    Project:
      type: object
      required: [projectId, projectNumber, organization, createTime, limits]
      properties:
        createTime:
          type: string
        limits:
          $ref: '#/components/schemas/Limits'
        organization:
          type: string
        projectId:
          type: string
        projectNumber:
          type: string
    ProjectList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Project'
        nextPageToken:
          type: string
    ProjectMove:
      type: object
      required: [organization]
      properties:
        organization:
          type: string
    Proxy:
      type: object
      required: [hosts, certificate, path]
      properties:
        certificate:
          type: string
        hosts:
          type: array
          items:
            type: string
        path:
          type: string
    Queue:
      type: object
      required: [pool]
      properties:
        cores:
          type: integer
        gpuResource:
          type: string
        maxTime:
          type: string
        memoryMb:
          type: integer
        partition:
          type: string
        pool:
          type: string
        projects:
          type: array
          items:
            type: string
        shrinksTime:
          type: boolean
        threads:
          type: integer
    Quote:
      type: object
      required: [gpuHours]
      properties:
        cost:
          type: number
        endlessGpus:
          type: integer
        gpuHours:
          type: number
        hourlyCost:
          type: number
        yearOnly:
          type: boolean
    Rack:
      type: object
      required: [name, block, hosts]
      properties:
        block:
          type: string
        hosts:
          type: string
        machineType:
          type: string
        name:
          type: string
    ReadPermission:
      type: object
      required: [permission, allowed]
      properties:
        allowed:
          type: boolean
        permission:
          type: string
    Release:
      type: object
      required: [reservation, startTime]
      properties:
        endTime:
          type: string
        reservation:
          type: string
        startTime:
          type: string
    RepairResult:
      type: object
      required: [repairs]
      properties:
        repairs:
          type: array
          items:
            $ref: '#/components/schemas/AccountRepair'
    ReportedClosure:
      type: object
      required: [kind, hosts]
      properties:
        hosts:
          type: string
        kind:
          type: string
          enum: [RESERVED, MAINTENANCE, RESTRICTED, UNFIT, UNKNOWN]
        name:
          type: string
        openTo:
          type: array
          items:
            type: string
        reason:
          type: string
        windows:
          type: array
          items:
            $ref: '#/components/schemas/ClosedWindow'
    Request:
      type: object
      required: [project, zone, name, status, machineType, count, dense, startTime, endTime, openEnded, history]
      properties:
        asker:
          type: string
        bookedBy:
          type: string
        count:
          type: integer
        deleteTime:
          type: string
        dense:
          type: boolean
        effect:
          $ref: '#/components/schemas/Effect'
        endTime:
          type: string
        extends:
          type: string
        fits:
          type: boolean
        history:
          type: array
          items:
            $ref: '#/components/schemas/Step'
        latestStartTime:
          type: string
        likelyStartTime:
          type: string
        machineType:
          type: string
        name:
          type: string
        openEnded:
          type: boolean
        project:
          type: string
        quote:
          $ref: '#/components/schemas/Quote'
        reason:
          type: string
        refusal:
          type: string
        reservation:
          type: string
        series:
          type: string
        seriesRule:
          type: string
        startTime:
          type: string
        status:
          type: string
        waitlist:
          type: boolean
        waitlistPlace:
          type: integer
        zone:
          type: string
    RequestList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Request'
        nextPageToken:
          type: string
    Role:
      type: object
      required: [permissions]
      properties:
        custom:
          type: boolean
        name:
          type: string
        permissions:
          type: array
          items:
            type: string
    RoleList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Role'
        nextPageToken:
          type: string
    SavedFile:
      type: object
      required: [name, text]
      properties:
        name:
          type: string
        text:
          type: string
    SavedFiles:
      type: object
      required: [files]
      properties:
        files:
          type: array
          items:
            $ref: '#/components/schemas/SavedFile'
    Schedule:
      type: object
      required: [zone, subBlocks, reservations, maintenance]
      properties:
        closed:
          type: string
        connected:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Connection'
        maintenance:
          type: array
          items:
            $ref: '#/components/schemas/Outage'
        noLeadTime:
          type: array
          items:
            type: string
        out:
          type: string
        refused:
          type: object
          additionalProperties:
            type: string
        releases:
          type: array
          items:
            $ref: '#/components/schemas/Release'
        reported:
          type: object
          additionalProperties:
            type: string
        reservations:
          type: array
          items:
            $ref: '#/components/schemas/Assignment'
        subBlocks:
          type: array
          items:
            $ref: '#/components/schemas/Rack'
        syncs:
          type: array
          items:
            type: string
        time:
          type: string
        zone:
          type: string
    SecretRotation:
      type: object
      properties:
        overlap:
          type: string
    Series:
      type: object
      required: [project, zone, name, machineType, count, dense, startTime, duration, rrule, timeZone, status, unbooked, gpuHours]
      properties:
        cost:
          type: number
        count:
          type: integer
        dates:
          type: array
          items:
            $ref: '#/components/schemas/SeriesDate'
        dense:
          type: boolean
        description:
          type: string
        duration:
          type: string
        earlierDates:
          type: boolean
        gpuHours:
          type: number
        laterDates:
          type: boolean
        machineType:
          type: string
        name:
          type: string
        nextStartTime:
          type: string
        project:
          type: string
        proposal:
          type: string
        reason:
          type: string
        rrule:
          type: string
        startTime:
          type: string
        status:
          type: string
          enum: [PENDING_APPROVAL, APPROVED, DECLINED]
        timeZone:
          type: string
        unbooked:
          type: integer
        warnings:
          type: array
          items:
            type: string
        zone:
          type: string
    SeriesDate:
      type: object
      required: [date, status]
      properties:
        date:
          type: string
        reason:
          type: string
        request:
          type: string
        startTime:
          type: string
        status:
          type: string
    SeriesList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Series'
        nextPageToken:
          type: string
    Service:
      type: object
      required: [member]
      properties:
        member:
          type: string
        name:
          type: string
    ServiceList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Service'
        nextPageToken:
          type: string
    Share:
      type: object
      required: [subBlock, count]
      properties:
        count:
          type: integer
        hosts:
          type: string
        subBlock:
          type: string
    SharedLimits:
      type: object
      properties:
        hosts:
          type: object
          additionalProperties:
            type: integer
        monthlyGpuHours:
          type: integer
    SharedReservation:
      type: object
      required: [owner, zone, name, machineType, count, available, startTime]
      properties:
        available:
          type: integer
        count:
          type: integer
        endTime:
          type: string
        machineType:
          type: string
        name:
          type: string
        owner:
          type: string
        startTime:
          type: string
        zone:
          type: string
    SharedReservationList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/SharedReservation'
        nextPageToken:
          type: string
    Shrinking:
      type: object
      required: [count]
      properties:
        count:
          type: integer
        reason:
          type: string
    SliceOutlook:
      type: object
      required: [machineType, gpus, total, free]
      properties:
        free:
          type: array
          items:
            type: integer
        gpus:
          type: integer
        machineType:
          type: string
        total:
          type: integer
    SlurmJob:
      type: object
      required: [reservation, bookingId, exists, nodes]
      properties:
        account:
          type: string
        bookingId:
          type: string
        countsMemory:
          type: boolean
        cpus:
          type: integer
        exists:
          type: boolean
        gpus:
          type: integer
        memoryPerGpu:
          type: integer
        minutes:
          type: integer
        nodes:
          type: integer
        partition:
          type: string
        reservation:
          type: string
        shrinks:
          type: boolean
        slice:
          type: boolean
    SpareAdvice:
      type: object
      required: [sparesPerPool, sparesPerBlock, historyDays]
      properties:
        historyDays:
          type: integer
        sparesPerBlock:
          type: integer
        sparesPerPool:
          type: integer
    Step:
      type: object
      required: [time, status]
      properties:
        amendment:
          type: string
          enum: [AMENDMENT_APPROVED, AMENDMENT_DECLINED]
        note:
          type: string
        status:
          type: string
        time:
          type: string
    TestNotice:
      type: object
      required: [address]
      properties:
        address:
          type: string
    Token:
      type: object
      required: [id, member, createTime, expireTime, state]
      properties:
        createTime:
          type: string
        description:
          type: string
        expireTime:
          type: string
        id:
          type: string
        member:
          type: string
        state:
          type: string
          enum: [ACTIVE, EXPIRED, REVOKED]
        token:
          type: string
    TokenList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Token'
        nextPageToken:
          type: string
    Toleration:
      type: object
      required: [key]
      properties:
        effect:
          type: string
        key:
          type: string
        operator:
          type: string
        value:
          type: string
    Usage:
      type: object
      required: [reservedHostHours, deliveredHostHours, usedHostHours, idleHostHours, reservedGpuHours, deliveredGpuHours, usedGpuHours, idleGpuHours, lentGpuHours, borrowedGpuHours]
      properties:
        borrowedGpuHours:
          type: number
        cost:
          type: number
        day:
          type: string
        deliveredGpuHours:
          type: number
        deliveredHostHours:
          type: number
        host:
          type: string
        idleGpuHours:
          type: number
        idleHostHours:
          type: number
        lentGpuHours:
          type: number
        machineType:
          type: string
        month:
          type: string
        organization:
          type: string
        project:
          type: string
        projectDeleteTime:
          type: string
        reservation:
          type: string
        reservedGpuHours:
          type: number
        reservedHostHours:
          type: number
        usedGpuHours:
          type: number
        usedHostHours:
          type: number
        user:
          type: string
        zone:
          type: string
    UsageList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Usage'
        nextPageToken:
          type: string
    UseOutcome:
      type: object
      required: [changed]
      properties:
        changed:
          type: integer
    UseReport:
      type: object
      properties:
        busy:
          type: string
        idle:
          type: string
    Warnings:
      type: object
      properties:
        cost:
          type: number
        warnings:
          type: array
          items:
            type: string
    Webhook:
      type: object
      required: [name, url]
      properties:
        createTime:
          type: string
        disableTime:
          type: string
        events:
          type: array
          items:
            type: string
        name:
          type: string
        overlapEndTime:
          type: string
        projects:
          type: array
          items:
            type: string
        secret:
          type: string
        state:
          type: string
        throttleEndTime:
          type: string
        url:
          type: string
    WebhookList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Webhook'
        nextPageToken:
          type: string
    Window:
      type: object
      required: [startTime, endTime]
      properties:
        endTime:
          type: string
        startTime:
          type: string
    WindowList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            $ref: '#/components/schemas/Window'
        nextPageToken:
          type: string
    Work:
      type: object
      required: [id, hosts]
      properties:
        ageSeconds:
          type: integer
        endTime:
          type: string
        gpus:
          type: integer
        hosts:
          type: string
        id:
          type: string
        noRequeue:
          type: boolean
        nodes:
          type: integer
        preemptible:
          type: boolean
        projects:
          type: array
          items:
            type: string
        reservation:
          type: string
        run:
          type: string
        share:
          type: integer
        user:
          type: string
    WorkOutcome:
      type: object
      required: [changed, orders]
      properties:
        changed:
          type: boolean
        orders:
          type: array
          items:
            $ref: '#/components/schemas/Order'
    WorkReport:
      type: object
      required: [scheduler, hosts]
      properties:
        accounts:
          type: object
          additionalProperties:
            type: string
        closed:
          type: object
          additionalProperties:
            type: string
        closures:
          type: array
          items:
            $ref: '#/components/schemas/ReportedClosure'
        hosts:
          type: string
        interval:
          type: string
        nodes:
          type: array
          items:
            $ref: '#/components/schemas/NodeGroup'
        queues:
          type: array
          items:
            $ref: '#/components/schemas/Queue'
        scheduler:
          type: string
        waiting:
          type: array
          items:
            $ref: '#/components/schemas/Demand'
        work:
          type: array
          items:
            $ref: '#/components/schemas/Work'
