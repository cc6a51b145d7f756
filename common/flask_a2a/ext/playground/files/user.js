// The page's state starts here. A user has one open conversation, and a conversation has tasks.
// Each is replaced whole and never emptied, so nothing of the one before can be left over.

import { Conversation } from "./conversation.js";
import { ConversationList } from "./conversation-list.js";
import { Connection } from "./http.js";

export class User {
  conversation;
  #agent;
  #onChange;
  #opening;

  /** `onChange` is called when there is something new to draw around the conversation. */
  constructor(agent, token, onChange) {
    this.#agent = agent;
    this.#onChange = onChange;
    this.token = token;
    this.connection = new Connection(token);
    this.list = new ConversationList(this.connection, (id) => this.open(id));
    this.conversation = this.#newConversation();
  }

  leave() {
    this.connection.close();
  }

  startOver(contextId) {
    this.#opening?.abort();
    this.conversation.close();
    this.conversation = this.#newConversation(contextId);
    this.#onChange();
  }

  /** Goes back to a conversation, by its own id or by that of one of its tasks. */
  async open(id) {
    this.#opening?.abort();
    const { signal } = (this.#opening = new AbortController());
    const found = await this.connection.ask("conversation", { query: { id }, signal });
    this.startOver(found.contextId);
    await this.conversation.load(found.taskIds, found.chosen);
  }

  #newConversation(id) {
    return new Conversation(this.#agent, this.connection, id, {
      onChange: this.#onChange,
      onNewState: () => this.list.refresh(),
    });
  }
}
