import type { Command } from 'commander';
import { examples, printResult } from '../../shared/process/command-line.ts';
import { formatTable } from '../../shared/text/table.ts';
import type { Template } from '../notify/templates.ts';
import { cloudCommand, type DatabaseOptions, withDatabase } from './options.ts';
import { checked } from './rule-options.ts';

function templateTable(templates: Template[]): string {
  if (templates.length === 0) return 'There are no templates, so messages have the standard wording.';
  return formatTable([['NAME', 'TITLE', 'BODY'], ...templates.map(({ name, title, body }) => [name, title, body])]);
}

export function addTemplateCommand(program: Command): void {
  const template = program
    .command('template')
    .description('word the messages of alarms')
    .addHelpText(
      'after',
      examples(
        "holdfast-cloud template set overvoltage --title '{{name}} at {{gateway}}' --body 'L1 was {{value.VRMS_R}} at {{time}}'",
      ),
    );
  cloudCommand(template, 'set', 'create or replace a template')
    .argument('<name>', 'as rules name it under `template`')
    .requiredOption('--title <text>', 'one line')
    .requiredOption(
      '--body <text>',
      'placeholders: {{name}} {{device}} {{gateway}} {{transition}} {{time}} {{summary}} {{value.VARIABLE}}',
    )
    .action(async (givenName: string, options: DatabaseOptions & { title: string; body: string }) => {
      const { newTemplateSchema, saveTemplate, templateNameSchema } = await import('../notify/templates.ts');
      const name = checked(templateNameSchema, givenName, () => 'the name');
      const wording = checked(newTemplateSchema, { title: options.title, body: options.body });
      printResult(options, await withDatabase(options, (db) => saveTemplate(db, name, wording)), (saved) =>
        templateTable([saved]),
      );
    });
  cloudCommand(template, 'list', 'show templates').action(async (options: DatabaseOptions) => {
    const { listTemplates } = await import('../notify/templates.ts');
    printResult(options, await withDatabase(options, listTemplates), templateTable);
  });
  cloudCommand(template, 'remove', 'go back to the standard wording')
    .argument('<name>', 'its name')
    .action(async (name: string, options: DatabaseOptions) => {
      const { removeTemplate } = await import('../notify/templates.ts');
      await withDatabase(options, (db) => removeTemplate(db, name));
      printResult(options, { name, removed: true }, () => `Removed ${name}.`);
    });
}
