import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { hasRole, type Role } from '../../../platform/http/roles.ts';
import { type Address, linkTo } from '../address.ts';
import { Changes } from '../admin/changes.tsx';
import { Contacts } from '../admin/contacts.tsx';
import { Credentials } from '../admin/credentials.tsx';
import { Deliveries } from '../admin/deliveries.tsx';
import { RemovedDevices } from '../admin/removed-devices.tsx';
import { Retention } from '../admin/retention.tsx';
import { Templates } from '../admin/templates.tsx';
import { Tokens } from '../admin/tokens.tsx';
import { Choices, Empty, Heading } from '../parts/basics.tsx';
import { CallerContext } from '../parts/caller.ts';

/** `needs` is the role that may read it. */
const SECTIONS: { id: string; name: string; needs: Role; View(props: Pick<Address, 'query'>): VNode }[] = [
  { id: 'changes', name: 'Changes', needs: 'viewer', View: Changes },
  { id: 'contacts', name: 'Contacts', needs: 'operator', View: Contacts },
  { id: 'deliveries', name: 'Deliveries', needs: 'viewer', View: Deliveries },
  { id: 'templates', name: 'Templates', needs: 'viewer', View: Templates },
  { id: 'tokens', name: 'Tokens', needs: 'admin', View: Tokens },
  { id: 'credentials', name: 'Gateway credentials', needs: 'viewer', View: Credentials },
  { id: 'retention', name: 'Retention', needs: 'viewer', View: Retention },
  { id: 'removed', name: 'Removed devices', needs: 'viewer', View: RemovedDevices },
];

export function AdminPage({ id, query }: Address): VNode {
  const caller = useContext(CallerContext);
  if (!caller) return <Heading title="Admin" />;
  const section = id ? SECTIONS.find((one) => one.id === id) : SECTIONS[0];
  const offered = SECTIONS.filter(({ needs }) => hasRole(caller, needs));
  return (
    <>
      <Heading title="Admin">
        <Choices
          label="Admin pages"
          of={offered.map((one) => ({ name: one.name, href: linkTo('admin', one.id), isChosen: one === section }))}
        />
      </Heading>
      {section && offered.includes(section) ? (
        <section.View query={query} />
      ) : (
        <Empty title={section ? `This page needs the ${section.needs} role` : 'No such page'} />
      )}
    </>
  );
}
