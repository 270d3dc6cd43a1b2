/** How far the cloud stands behind its time: not at all, by its own two clocks, or with a gateway's or the operator's word too. */
export type Assurance = 'none' | 'likely' | 'certain';
