import { Command } from 'commander';
import { VERSION } from '../../shared/package.ts';
import { runProgram } from '../../shared/text/command-line.ts';

const program = new Command('holdfast').version(VERSION);

await runProgram(program);
