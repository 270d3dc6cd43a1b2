export * from '../../shared/process/checked-option.ts';
