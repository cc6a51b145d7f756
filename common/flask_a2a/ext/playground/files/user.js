// The page's state starts here. A user has one open conversation, and a conversation has tasks.
// Each is replaced whole and never emptied, so nothing of the one before can be left over.

import { Conversation } from "./conversation.js";
import { ConversationList } from "./conversation-list.js";
import { Connection } from "./http.js";
import { retry } from "./retry.js";

export class User {
  conversation;
  #agent;
  #onChange;
  #opening;

  /** `onChange` is called when there is something new to draw around the conversation. */
  constructor(agent, token, address, onChange) {
    this.#agent = agent;
    this.#onChange = onChange;
    this.token = token;
    this.connection = new Connection(token);
    this.list = new ConversationList(this.connection, (id) => this.open(id));
    this.conversation = this.#conversationAt(address);
  }

  leave() {
    this.#closeConversation();
    this.connection.close();
  }

  /** An empty address starts a new conversation. */
  async goTo(address) {
    this.#closeConversation();
    this.conversation = this.#conversationAt(address);
    this.#onChange();
    await this.conversation.load();
  }

  /** Goes to a conversation by its id, or by one of its tasks'. A wrong id changes nothing. */
  async open(id) {
    this.#opening?.abort();
    const { signal } = (this.#opening = new AbortController());
    const lookUp = () => this.connection.ask("conversation", { query: { id }, signal });
    const { contextId, chosen } = await retry(lookUp, signal);
    await this.goTo({ conversation: contextId, task: chosen.id });
  }

  #closeConversation() {
    this.#opening?.abort();
    this.conversation.close();
  }

  #conversationAt(address) {
    return new Conversation(this.#agent, this.connection, address, {
      onChange: this.#onChange,
      onNewState: () => this.list.refresh(),
    });
  }
}
