import { Command } from 'commander';
import { VERSION } from '../../shared/package.ts';
import { examples } from '../../shared/process/command-line.ts';
import { environment } from '../config.ts';
import { addAlarmsCommand } from './alarms.ts';
import { addAuditCommand } from './audit.ts';
import { addCaCommand } from './ca.ts';
import { addChangesCommand } from './changes.ts';
import { addClockCommand } from './clock.ts';
import { addDeviceCommandCommand } from './command.ts';
import { addConfigCommand } from './config.ts';
import { addContactCommand } from './contact.ts';
import { addDeliveryCommand } from './delivery.ts';
import { addDeviceCommand } from './device.ts';
import { addExportCommand } from './export.ts';
import { addGatewayCommand } from './gateway.ts';
import { addMigrateCommand } from './migrate.ts';
import { addParkedCommand } from './parked.ts';
import { addReleaseCommand } from './release.ts';
import { addRemoteCommand } from './remote.ts';
import { addRetentionCommand } from './retention.ts';
import { addRolloutCommand } from './rollout.ts';
import { addRulesCommand } from './rules.ts';
import { addServeCommand } from './serve.ts';
import { addSiteTemplateCommand } from './site-template.ts';
import { addTemplateCommand } from './template.ts';
import { addTokenCommand } from './token.ts';

export function cloudProgram(): Command {
  const program = new Command('holdfast-cloud')
    .description('Stores what Holdfast gateways measure in PostgreSQL, exactly once.')
    .version(VERSION)
    .addHelpText(
      'after',
      examples(
        'export DATABASE_URL=postgres://holdfast@localhost/holdfast',
        'holdfast-cloud serve',
        'holdfast-cloud gateway add pump-07',
      ),
    );

  program.hook('preSubcommand', () => void environment());
  addServeCommand(program);
  addMigrateCommand(program);
  addGatewayCommand(program);
  addRemoteCommand(program);
  addConfigCommand(program);
  addCaCommand(program);
  addDeviceCommand(program);
  addParkedCommand(program);
  addTokenCommand(program);
  addChangesCommand(program);
  addAuditCommand(program);
  addExportCommand(program);
  addRetentionCommand(program);
  addClockCommand(program);
  addRulesCommand(program);
  addAlarmsCommand(program);
  addContactCommand(program);
  addTemplateCommand(program);
  addDeliveryCommand(program);
  addDeviceCommandCommand(program);
  addReleaseCommand(program);
  addSiteTemplateCommand(program);
  addRolloutCommand(program);
  return program;
}
