import torch
from transformers import GPT2Model

from memewarden.models.bundle import Bundle
from memewarden.models.gpt2 import GPT2
from memewarden.models.hub import download


@torch.no_grad()
def test_a_prompt_continued_in_two_ways_gives_the_states_that_transformers_does():
    source = Bundle.load().semantify.spec.language_model
    ours, theirs = GPT2.pretrained(source), GPT2Model.from_pretrained(download(source))
    tokens = torch.tensor([[464, 3797, 3332, 319, 262], [464, 3797, 3332, 739, 257]])
    _, past = ours(ours.wte(tokens[:1, :3]))
    states, _ = ours(ours.wte(tokens[:, 3:]), past)
    expected = theirs(tokens).last_hidden_state[:, 3:]
    torch.testing.assert_close(states, expected, atol=1e-3, rtol=1e-3)
